"""What a back end is: a profile of its model, and one reply for one request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from finegrade.content import Content
from finegrade.usage import Usage


@dataclass(frozen=True)
class Request:
    """A system message, then one user message made of `shared` and `question`.

    Parts are joined with nothing between them. Other requests start with the same `shared`
    parts, so the ends of those parts are where a prompt cache should cut.
    """

    system: str
    shared: Content
    question: str
    max_tokens: int
    prefill: str = ""  # the start of the reply, for the model to continue
    labels: tuple[str, ...] = ()  # the scale, best first; empty when only text is wanted
    reasoning: bool = False  # whether the model may think before it answers
    temperature: float = 1.0
    seed: int = 0  # tells samples of one prompt apart; a server that samples may ignore it

    @property
    def parts(self) -> Content:
        return (self.system, *self.shared, self.question, self.prefill)


class Token(Protocol):
    """One token that the model wrote."""

    @property
    def text(self) -> str: ...

    @property
    def alternatives(self) -> Sequence[tuple[str, float]]:
        """What it might have written here, itself included, with natural-log probabilities.

        Only a few tokens of a reply are asked for this, so it may be decoded on demand.
        """


@dataclass(frozen=True)
class PlainToken:
    """A `Token` whose alternatives are at hand."""

    text: str
    alternatives: Sequence[tuple[str, float]] = ()


@dataclass(frozen=True)
class Reply:
    """What the model wrote after the prefill. `tokens` is empty when there are no logprobs."""

    text: str
    tokens: Sequence[Token] = ()
    thinking: str = ""
    finish: Literal["stop", "length", "blocked"] = "stop"
    usage: Usage = field(default_factory=Usage)  # tokens only: the scheduler adds calls and price
    readout: str = ""  # names a special source of the probabilities, such as "exact"


@dataclass(frozen=True)
class Profile:
    """What is known of a model so far."""

    name: str  # `provider:model`, as results show it
    identity: str = ""  # whatever else shapes replies (address, revision, settings); never a key
    context: int | None = None  # tokens, prompt and reply together
    logprobs: bool = True
    prefill: bool | None = None  # None: worth a try, but the server may ignore it
    exact: bool = False  # given labels, it replies with one token whose alternatives are all labels
    writes: bool = True  # False when it gives probabilities and no text
    embedded: bool = False  # it runs in this process: no deadline applies and no retry helps
    warmups: int = 1  # requests that must end before their prefix is cached; 0 if none need wait
    concurrency: int = 64
    price: Callable[[Usage], float] | None = None  # dollars for one request
    extra_output: int = 0  # tokens that it may write beyond `max_tokens`, for thinking


@runtime_checkable
class Backend(Protocol):
    """Pass any object with these two methods as `model`."""

    async def profile(self) -> Profile:
        """Called before every reading, so it must be quick after the first time."""

    async def complete(self, request: Request) -> Reply:
        """Make one attempt. Raise `SetupError` or a kind of `RequestError` if it fails."""
