"""The routes `/score`, `/compare`, `/select` and `/track`."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from finegrade.errors import InputError
from finegrade.rubrics import load_rubric
from finegrade.server import schemas
from finegrade.server.history import History
from finegrade.server.payloads import json_response
from finegrade.verifier import Candidate, Result, Verifier
from finegrade.verifier.record import to_record
from finegrade.verifier.steps import open_run

MAX_WORK = 50_000  # candidates squared, or steps, times criteria, repeats and effort

_OPTIONS = (schemas.SelectRequest.model_fields.keys()) - {"problem", "candidates", "evidence"}
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Error, "description": meaning}
    for status, meaning in {
        400: "The body is not JSON.",
        401: "The server's key is missing or wrong.",
        403: "The Host or Origin header is foreign.",
        413: "The body is too large.",
        422: "A field is wrong.",
        429: "Too many requests are under way.",
        502: "The verifier could not judge.",
    }.items()
}


def routes(verifier: Verifier, history: History) -> APIRouter:
    router = APIRouter(responses=_ERRORS)

    async def answer(
        request: Request, body: schemas.Judging, size: int, call: Callable[..., Awaitable[Result]]
    ) -> Response:
        with history.follow(request) as entry:
            result = await call(**_options(verifier, body, size))
            entry.note(status="verified", title=result.problem)
            entry.record, entry.verification = to_record(result), result.usage
            record = entry.record if body.evidence else to_record(result, evidence=False)
            return json_response(record, headers={"x-finegrade-id": entry.id})

    @router.post("/score", response_model=schemas.Score)
    async def score(request: Request, body: schemas.ScoreRequest) -> Response:
        """One candidate's reward, from 0 to 1."""
        call = partial(verifier.ascore, body.problem, _candidate(body.candidate))
        return await answer(request, body, 1, call)

    @router.post("/compare", response_model=schemas.Comparison)
    async def compare(request: Request, body: schemas.CompareRequest) -> Response:
        """The rewards of two candidates that are shown together, in both orders."""
        call = partial(verifier.acompare, body.problem, _candidate(body.a), _candidate(body.b))
        return await answer(request, body, 2, call)

    @router.post("/select", response_model=schemas.Selection)
    async def select(request: Request, body: schemas.SelectRequest) -> Response:
        """The best of the candidates, with a ranking of them all."""
        call = partial(verifier.aselect, body.problem, list(map(_candidate, body.candidates)))
        return await answer(request, body, len(body.candidates) ** 2, call)

    @router.post("/track", response_model=schemas.Progress)
    async def track(request: Request, body: schemas.TrackRequest) -> Response:
        """How far a run had got after each of its steps."""
        run = await asyncio.to_thread(open_run, body.steps)
        if len(body.checkpoint_steps or run.steps) > schemas.MAX_STEPS:
            raise InputError(f"Name at most {schemas.MAX_STEPS:,} `checkpoint_steps` of this run.")
        call = partial(verifier.atrack, body.problem, run, body.checkpoint_steps)
        return await answer(request, body, len(body.checkpoint_steps or run.steps), call)

    return router


def _candidate(answer: schemas.Answer) -> Any:
    if isinstance(answer, schemas.Illustrated):
        return Candidate(answer.text, answer.images)
    return answer


def _options(verifier: Verifier, body: schemas.Judging, size: int) -> dict[str, Any]:
    options = body.model_dump(include=_OPTIONS, exclude_none=True)
    if body.criteria is not None:
        options["criteria"] = load_rubric(body.criteria, files=False)
    asked = verifier.options.but(**options)
    criteria = len(load_rubric(asked.criteria).criteria)
    if size * criteria * (asked.n_evaluations or 1) * max(1, asked.effort) > MAX_WORK:
        raise InputError("That is too much for one request. Use fewer criteria or repeats.")
    return options
