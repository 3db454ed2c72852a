"""The latest requests, for the log and the live page. They are kept in memory, and bounded."""

import asyncio
import logging
import secrets
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from starlette.requests import Request

from finegrade.server.guard import keys_of
from finegrade.server.payloads import Json, decode, encode, redacted
from finegrade.usage import Usage
from finegrade.verifier.record import Record

MAX_ENTRIES, MAX_BYTES = 200, 64 * 2**20
_NOTE_CHARS = 1000
_log = logging.getLogger("finegrade.server")


@dataclass
class Entry:
    """One request. Its route fills it in as the work goes on."""

    route: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    started: float = field(default_factory=time.time)
    seconds: float | None = None
    status: str = "pending"
    reason: str = ""  # why it was not verified
    title: str = ""
    reward: float | None = None
    conversation: str = ""
    turn: int = 0
    generation: Usage = field(default_factory=Usage)
    verification: Usage = field(default_factory=Usage)
    record: Record | None = None  # until the request ends
    stored: bytes = b""  # the record from then on, in a fraction of the memory
    keys: Sequence[str] = field(default=(), repr=False)  # until the request ends

    def note(self, **texts: str) -> None:
        """Set fields that are shown, as short lines without keys."""
        for name, text in texts.items():
            safe = decode(redacted(encode(text), self.keys))
            setattr(self, name, " ".join(safe[:_NOTE_CHARS].split()))

    def summary(self) -> Json:
        plain = {k: v for k, v in vars(self).items() if k not in ("record", "stored", "keys")}
        return plain | {name: plain[name].as_dict() for name in ("generation", "verification")}


class History:
    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = keys
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self._bytes = 0

    @contextmanager
    def follow(self, request: Request) -> Iterator[Entry]:
        """The entry for a request, which is listed at once, and logged when it ends."""
        entry = Entry(request.scope["path"], keys=[*self.keys, *keys_of(request.headers)])
        self.entries[entry.id] = entry
        try:
            yield entry
        except asyncio.CancelledError:
            entry.status = "cancelled"
            raise
        except Exception as error:
            entry.note(status="failed", reason=str(error))
            raise
        finally:
            self._close(entry)

    def turns_up_to(self, entry: Entry) -> list[Entry]:
        """The earlier requests of the entry's conversation, then the entry itself."""
        turns = [entry]
        for other in reversed(self.entries.values()):
            earlier = other.started <= turns[-1].started and other.turn < turns[-1].turn
            if earlier and other.conversation == entry.conversation:
                turns.append(other)
        return turns[::-1]

    def _close(self, entry: Entry) -> None:
        entry.seconds = time.time() - entry.started
        record, keys, entry.record, entry.keys = entry.record, entry.keys, None, ()
        if record and entry.id in self.entries:
            # An agent that prints its environment puts keys into the conversation itself.
            stored = redacted(encode(record), keys)
            entry.stored = stored if len(stored) <= MAX_BYTES else b""
            self._bytes += len(entry.stored)
        while len(self.entries) > MAX_ENTRIES or self._bytes > MAX_BYTES:
            self._bytes -= len(self.entries.popitem(last=False)[1].stored)
        _log.log(
            logging.WARNING if entry.reason else logging.INFO,
            "%s %s %s in %.2f s, %d tokens generating, %d verifying%s",
            *(entry.id, entry.route, entry.status, entry.seconds),
            *(entry.generation.tokens, entry.verification.tokens),
            entry.reason and f": {entry.reason}",
        )
