"""One back end for each model, shared by everything in the process."""

import os
import threading
from typing import Any

from finegrade.backends.protocol import Backend
from finegrade.backends.target import Target, resolve
from finegrade.errors import InputError

_KEPT = 64  # a program that makes a client for each call must not keep them all alive
_open: list[tuple[int, Target | str, Backend]] = []
_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def open_backend(model: str | Backend | None = None, client: Any = None) -> Backend:
    """The back end for `provider:model`, or for the model that the environment selects.

    `client` is a client of the openai, anthropic or google-genai package, sync or async.
    Nothing is loaded or sent yet. The same settings give the same object, so that its
    connections and what it has learned of the server are shared.
    """
    if isinstance(model, Backend):
        if client is not None:
            raise InputError("A back end takes no client. Leave out one or the other.")
        return model
    if model is not None and not isinstance(model, str):
        raise InputError(
            "model must be a string such as 'openai:gpt-6-luna', or an object with the "
            f"methods profile and complete, not a {type(model).__name__}."
        )
    wanted = os.getpid(), resolve(model, client)  # connections do not survive a fork
    with _lock:
        place = next((i for i, entry in enumerate(_open) if entry[:2] == wanted), None)
        entry = (*wanted, _create(wanted[1])) if place is None else _open.pop(place)
        _open[:] = [entry, *_open[: _KEPT - 1]]
    return entry[2]


def _create(target: Target | str) -> Backend:
    if isinstance(target, str):
        from finegrade.backends.local import LocalBackend

        return LocalBackend(target)
    from finegrade.backends.remote import RemoteBackend

    return RemoteBackend(target)
