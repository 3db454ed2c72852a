"""One reply of the upstream's as a candidate: what it does, what it cost, and how it is resent."""

from dataclasses import dataclass, replace
from typing import Any

from finegrade.content import Content
from finegrade.server.payloads import Json, decode, encode, error_body
from finegrade.server.proxy.conversation import action_of
from finegrade.server.proxy.upstream import Reply
from finegrade.server.proxy.wire import Wire
from finegrade.trajectories.documents import reading
from finegrade.usage import Usage


@dataclass(frozen=True)
class Sample:
    reply: Reply
    pieces: list[tuple[bytes, Json]]  # each event with its data; a plain reply is one piece
    action: Content
    counts: Json  # its usage, in the upstream's own words
    usage: Usage

    @classmethod
    def read(cls, wire: Wire, reply: Reply) -> "Sample":
        """Raises InputError if the reply is an error, or is not whole."""
        with reading("the upstream's reply"):
            if reply.status != 200:
                raise ValueError(f"its status is {reply.status}")
            pieces = _events(reply.body) if reply.streamed else [(reply.body, decode(reply.body))]
            data = [data for _, data in pieces]
            if any(piece.get("error") for piece in data):
                raise ValueError("it holds an error")
            whole = wire.fold(data) if reply.streamed else data[0]
            counts = whole.get("usage") or {}
            return cls(
                reply, pieces, action_of(wire.message(whole)), counts, wire.read_usage(counts)
            )

    def billed(self, counts: Json) -> Reply:
        """The reply as it came, but with these counts in the last piece that has a usage."""
        raws = [raw for raw, _ in self.pieces]
        for place, (raw, data) in reversed(list(enumerate(self.pieces))):
            if data.get("usage"):
                body = encode(data | {"usage": counts})
                raws[place] = _with_data(raw, body) if self.reply.streamed else body
                return replace(self.reply, body=b"".join(raws))
        return self.reply

    def unmetered(self) -> Reply:
        """The reply without the event of usage alone, which the client did not ask for."""
        kept = (raw for raw, data in self.pieces if data.get("choices") or not data.get("usage"))
        return replace(self.reply, body=b"".join(kept))


def added(ours: Any, theirs: Any) -> Any:
    """Two usage objects as one. Any vendor's counts add up, and what is no count stays ours."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return theirs | {name: added(value, theirs.get(name)) for name, value in ours.items()}
    if type(ours) in (int, float) and type(theirs) in (int, float):
        return ours + theirs
    return theirs if ours is None else ours


def as_events(reply: Reply) -> bytes:
    """The reply, for a stream that has begun: an error can then only be an event."""
    if reply.streamed:
        return reply.body
    try:
        error = decode(reply.body)
    except (ValueError, RecursionError):
        error = None
    if not (isinstance(error, dict) and error.get("error")):
        text = reply.body[:500].decode(errors="replace")
        error = error_body(502, f"The upstream sent no stream, but status {reply.status}: {text}")
    return _with_data(b"event: error\n", encode(error))


def _events(body: bytes) -> list[tuple[bytes, Json]]:
    events = []
    for raw in body.replace(b"\r\n", b"\n").split(b"\n\n"):
        data = b"\n".join(line[5:] for line in raw.split(b"\n") if line.startswith(b"data:"))
        if raw:
            events.append((raw + b"\n\n", decode(data) if data.lstrip().startswith(b"{") else {}))
    return events


def _with_data(event: bytes, data: bytes) -> bytes:
    lines = [line for line in event.split(b"\n") if line and not line.startswith(b"data:")]
    return b"\n".join([*lines, b"data: " + data, b"\n"])
