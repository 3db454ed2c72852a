"""Puts the routes together behind the guard, and runs them."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from finegrade.backends.target import Target, resolve
from finegrade.errors import InputError, VerifierError
from finegrade.server import api, page
from finegrade.server.guard import Guard
from finegrade.server.history import History
from finegrade.server.payloads import error_response
from finegrade.server.proxy import Proxy
from finegrade.server.settings import Settings
from finegrade.verifier import Options, Verifier

_GRACE_S = 5


def create_app(verifier: Verifier, settings: Settings | None = None) -> FastAPI:
    """The ASGI application. The verifier's options are the defaults of every request."""
    settings = settings or Settings()
    rubric = verifier.setup().rubric  # a wrong option shows now, and a file is read only once
    if verifier.options.criteria is not None:
        verifier = Verifier(**vars(verifier.options) | {"criteria": rubric})
    _refuse_loops(verifier.options, settings)
    provider_keys = [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
    history = History([settings.key, settings.upstream_key, *provider_keys])
    proxy = Proxy(verifier, settings, history) if settings.upstream else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if proxy:
            await proxy.upstream.close()

    app = FastAPI(
        title="finegrade",
        version=version("finegrade"),
        description="Rewards from the probabilities of a verifier's score tokens.",
        docs_url=None,  # these two pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no key, and calls no model."""
        return {"status": "ok"}

    described = [Security(HTTPBearer(auto_error=False))] if settings.key else []  # Guard checks it
    app.include_router(api.routes(verifier, history), dependencies=described)
    app.include_router(page.routes(history))
    app.router.routes += proxy.routes() if proxy else []
    for kind in (VerifierError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, settings)
    return app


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


def _refuse_loops(options: Options, settings: Settings) -> None:
    """Each request would become N more of itself. A missing key shows here too."""
    named = [model for model in options.models if isinstance(model, str | None)]
    targets = [resolve(model, options.client) for model in named]
    urls = [settings.upstream, *(target.url for target in targets if isinstance(target, Target))]
    if any(map(settings.is_own, urls)):
        raise InputError(
            "The verifier or the upstream is this server itself. Set a base URL that points "
            "here for the agent only, not for finegrade."
        )


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:5]  # without their inputs, which may be huge
        status = 400 if faults[0]["type"] == "json_invalid" else 422
        lines = (f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in faults)
        return error_response(status, "; ".join(lines))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "The body ended early.")
    return error_response(422 if isinstance(error, InputError) else 502, str(error))
