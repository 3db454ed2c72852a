"""Puts the routes together behind the guard."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from finegrade.backends.target import Target, resolve
from finegrade.errors import InputError, VerifierError
from finegrade.server import api, page
from finegrade.server.guard import Guard
from finegrade.server.history import History
from finegrade.server.payloads import error_response
from finegrade.server.proxy import Proxy
from finegrade.server.settings import Settings
from finegrade.verifier import Options, Verifier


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
    app.router.default = _no_route
    for kind in (VerifierError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, settings)
    return app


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


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise HTTPException(
        404,
        "There is no such route. /openapi.json describes the API. With --upstream, there are "
        "also /v1/chat/completions and /v1/messages.",
    )


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        return error_response(400, "Send JSON, with the header Content-Type: application/json.")
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:5]  # without their inputs, which may be huge
        status = 400 if faults[0]["type"] == "json_invalid" else 422
        lines = (f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in faults)
        return error_response(status, "; ".join(lines))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "The body ended early.")
    return error_response(422 if isinstance(error, InputError) else 502, str(error))
