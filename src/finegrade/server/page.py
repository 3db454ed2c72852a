"""The live page: the latest requests, and each one in the report view."""

import asyncio
import time
from pathlib import Path

import jinja2
from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from finegrade.report import render
from finegrade.server.history import Entry, History
from finegrade.server.payloads import decode, json_response
from finegrade.verifier.record import Record, header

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

    @router.get("/requests/{id}")
    async def view(id: str) -> Response:
        entry = find(id)
        if not entry.stored:
            raise HTTPException(404, f"There is no report, since this request is {entry.status}.")
        records = [{"id": entry.route} | decode(entry.stored), *_curve(history.turns_up_to(entry))]
        return _html(await asyncio.to_thread(render, records))

    return router


def _curve(turns: list[Entry]) -> list[Record]:
    """The chosen replies' rewards so far, as a record. A turn that was not judged has no point."""
    rewards = {entry.turn: entry.reward for entry in turns if entry.reward is not None}
    curve = {
        "id": "Progress of the conversation",
        "problem": "The reward of the reply that was chosen at each turn.",
        "steps": list(rewards),
        "scores": list(rewards.values()),
        "final": turns[-1].reward,
    }
    return [header("progress") | curve] if rewards else []


def _html(page: str) -> Response:
    return HTMLResponse(page.encode(errors="replace"), headers=_PRIVATE)
