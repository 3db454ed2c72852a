"""Reads how far states have got, and remembers them."""

import hashlib
import logging
import pickle
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from finegrade.bridge import Work
from finegrade.content import Content
from finegrade.errors import UnjudgedError, VerifierError
from finegrade.rubrics import Criterion
from finegrade.verifier import Options, Score, scoring
from finegrade.verifier.batch import in_order
from finegrade.verifier.calls import perform
from finegrade.verifier.setup import Setup

PROGRESS = Criterion("Progress", "Progress has been made on the task. It need not be finished.")
_REMEMBERED = 100_000


class Gauge:
    """All its readings share one budget. A state that it has scored costs nothing again."""

    def __init__(self, task: str, options: dict[str, Any]) -> None:
        self._task = task
        self._setup = Setup(Options(criteria=[PROGRESS]).but(**options), partial=True)
        self._memo: dict[bytes, float] = {}
        self._last_failure = ""

    def read(self, states: Sequence[Content]) -> list[float | None]:
        """Each state's progress, or None where the verifier could not judge it."""
        keys = [_key(state) for state in states]
        new = {key: state for key, state in zip(keys, states, strict=True) if key not in self._memo}

        def score(key: bytes) -> Work[Score]:
            return perform(self._setup, scoring.score, (self._task, [new[key]]))

        with closing(in_order(new, score, self._setup.window)) as started:
            for key, future in started:
                self._note(key, future.result())
        found = [self._memo.get(key) for key in keys]
        if len(self._memo) > _REMEMBERED:
            self._memo.clear()
        return found

    def _note(self, key: bytes, result: Score | VerifierError) -> None:
        if isinstance(result, Score):
            self._memo[key] = result.value
        elif not isinstance(result, UnjudgedError):
            raise result
        elif str(result) != self._last_failure:
            self._last_failure = str(result)
            logging.getLogger("finegrade").warning("A state's progress is unknown: %s", result)


def _key(state: Content) -> bytes:
    """A digest, so that the memo does not keep frames alive."""
    digest = hashlib.sha256()
    for part in state:
        digest.update(pickle.dumps(part))
    return digest.digest()
