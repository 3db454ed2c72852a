"""Every error that finegrade raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class VerifierError(Exception):
    """The root of every error that finegrade raises."""


class InputError(VerifierError, ValueError):
    """An argument or a file is wrong. Nothing is sent for it."""


class SetupError(VerifierError):
    """No call to this model can succeed: a bad key, no balance, an unknown model or extra."""


class RequestError(VerifierError):
    """One request failed. Others may still succeed."""


class TransientError(RequestError):
    """A failure that the same request may not meet again."""


class RateLimitError(TransientError):
    """The server asks for less traffic, and may say for how many seconds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class AdaptedError(TransientError):
    """The server refused a field, and the back end now does without it: send again at once."""


class ContextError(RequestError):
    """The prompt does not fit. `limit` and `used` are token counts, where the server gave them."""

    def __init__(self, message: str, limit: int | None = None, used: int | None = None) -> None:
        super().__init__(message)
        self.limit, self.used = limit, used


class UnreadableError(RequestError):
    """The reply holds no score."""


class BudgetError(RequestError):
    """The budget has no room for the request."""


class UnjudgedError(VerifierError):
    """Too few readings succeeded to give a result."""


class UnchosenError(UnjudgedError):
    """The verifier failed after `candidates` were generated, which are kept here."""

    def __init__(self, message: str, candidates: Sequence[object] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise SetupError(
            f"{purpose} needs finegrade's '{extra}' extra ({error}). "
            f'In a clone of finegrade, run: pip install ".[{extra}]"'
        ) from error
