"""Runs the application on a socket."""

import socket
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI

from finegrade.errors import InputError
from finegrade.server.settings import Settings

_GRACE_S = 5


def listen(settings: Settings) -> socket.socket:
    """The listening socket. With port 0, the system picks the port."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {settings.host}:{settings.port}: {error}") from error
    # Without this, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def runner(app: Any) -> uvicorn.Server:
    """It keeps no access log, since a client may put a key in a query."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        timeout_keep_alive=75,  # longer than clients keep a connection, so none sends into a close
        timeout_graceful_shutdown=_GRACE_S,
    )
    return uvicorn.Server(config)


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve until Ctrl-C."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        # A proxied request holds N + 1 sockets, and the usual soft limit is 1,024 or less.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard % 2**63, 2**16), hard))
    with suppress(KeyboardInterrupt):
        runner(app).run([listener])
