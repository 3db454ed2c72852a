"""The live page: the latest requests, and each one in the report view."""

import time
from pathlib import Path

import jinja2
from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from finegrade.server.history import Entry, History
from finegrade.server.payloads import decode, json_response

_PRIVATE = {"cache-control": "no-store", "x-frame-options": "DENY"}


def routes(history: History) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    source = Path(__file__).with_name("requests.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)

    def find(id: str) -> Entry:
        if id not in history.entries:
            raise HTTPException(404, "There is no such request. Only the latest are kept.")
        return history.entries[id]

    @router.get("/")
    async def index() -> Response:
        return _html(
            template.render(entries=[*reversed(history.entries.values())], now=time.time())
        )

    @router.get("/requests")
    async def summaries() -> Response:
        latest = [entry.summary() for entry in reversed(history.entries.values())]
        return json_response(latest, headers=_PRIVATE)

    @router.get("/requests/{id}.json")
    async def data(id: str) -> Response:
        entry = find(id)
        record = decode(entry.stored) if entry.stored else None
        return json_response(entry.summary() | {"record": record}, headers=_PRIVATE)

    return router


def _html(page: str) -> Response:
    return HTMLResponse(page.encode(errors="replace"), headers=_PRIVATE)
