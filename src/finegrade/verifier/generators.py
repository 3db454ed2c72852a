"""Where candidates come from: a model of any provider, or the caller's own function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from finegrade import bridge
from finegrade.backends.protocol import Backend, Request
from finegrade.errors import RequestError
from finegrade.scheduler import Line
from finegrade.usage import Tally, Usage
from finegrade.verifier.options import Model
from finegrade.verifier.setup import Setup

GeneratorLike = Model | Callable[[str], Any]


@dataclass(frozen=True)
class Sample:
    candidate: Any
    cut_off: bool = False


class Generator(Protocol):
    @property
    def name(self) -> str: ...

    async def sample(self, request: Request, number: int) -> Sample: ...


@dataclass(frozen=True)
class ModelGenerator:
    name: str
    line: Line

    async def sample(self, request: Request, number: int) -> Sample:
        reply = await self.line.send(replace(request, seed=request.seed + number))
        if reply.finish == "blocked":
            raise RequestError("it refused to answer")
        if not reply.text.strip():
            hint = ": raise `max_tokens`" if reply.finish == "length" else ""
            raise RequestError(f"it wrote no answer{hint}")
        return Sample(reply.text, reply.finish == "length")


@dataclass(frozen=True)
class FunctionGenerator:
    function: Callable[[str], Any]
    tally: Tally

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    async def sample(self, request: Request, number: int) -> Sample:
        self.tally.add(Usage(calls=1, dollars=None))  # what it spends is out of sight
        try:
            answer = await bridge.in_thread(lambda: self.function(request.question))
            if inspect.isawaitable(answer):
                answer = await bridge.at_home(_awaited(answer))
        except Exception as error:
            raise RequestError(f"{type(error).__name__}: {error}") from error
        if answer is None:
            raise RequestError("it returned None")
        return Sample(answer)


async def open_generator(given: GeneratorLike | None, setup: Setup, tally: Tally) -> Generator:
    """With none given, the verifier's own model generates."""
    if callable(given) and not isinstance(given, Backend):
        return FunctionGenerator(given, tally)
    options = setup.options
    model = options.models[0] if given is None else given
    if model is None or model in options.models:
        line = setup.line(model, tally, options.client)
    else:
        line = setup.with_model(model).line(model, tally)  # without the verifier's client and price
    return ModelGenerator((await line.profile()).name, line)


async def _awaited(awaitable: Any) -> Any:
    return await awaitable
