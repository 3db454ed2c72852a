"""What a request may say. Nothing here can name a model, an endpoint, a file or a URL."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, StringConstraints

from finegrade.verifier.options import READOUTS, STRATEGIES

MAX_CANDIDATES, MAX_STEPS, MAX_IMAGES, MAX_REPEATS = 64, 1000, 32, 16

Text = Annotated[str, StringConstraints(min_length=1)]
InlineImage = Annotated[str, StringConstraints(pattern=r"^data:(image|video)/[a-z0-9.+-]+;base64,")]
Images = Annotated[list[InlineImage], Field(max_length=MAX_IMAGES)]
Messages = Annotated[
    list[dict[str, Any]], Field(description="A run, as OpenAI or Anthropic messages.")
]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Problem = Annotated[str | None, Field(description="The task. A run may bring its own.")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Illustrated(_Strict):
    """An answer with images of its own."""

    text: str = ""
    images: Images


Answer = str | Messages | Illustrated


class Judging(_Strict):
    problem: Problem = None
    criteria: Text | list[Text | dict[str, Any]] | dict[str, Any] | None = Field(
        None, description="A sentence, a list, a dict or a built-in rubric's name. Never a file."
    )
    ground_truth_note: str | None = None
    images: Images | None = Field(None, description="The task's images, as data: URIs.")
    scale: str | int | dict[str, float] | None = Field(None, examples=["A-T", "0-9", "yes/no"])
    reasoning: bool | None = None
    readout: Literal[READOUTS] | None = None  # type: ignore[valid-type]
    n_evaluations: int | None = Field(None, ge=1, le=MAX_REPEATS)
    effort: float | None = Field(None, gt=0, le=4)
    seed: int | None = Field(None, ge=0, lt=2**32)
    evidence: bool = Field(False, description="Also return every prompt and reading.")


class ScoreRequest(Judging):
    candidate: Answer


class CompareRequest(Judging):
    a: Answer
    b: Answer


class SelectRequest(Judging):
    candidates: list[Answer] = Field(min_length=1, max_length=MAX_CANDIDATES)
    strategy: Literal[STRATEGIES] | None = None  # type: ignore[valid-type]
    pivots: int | None = Field(None, ge=1, le=MAX_CANDIDATES)
    top: int | None = Field(None, ge=1, le=MAX_CANDIDATES)
    full_ranking: bool | None = None


class TrackRequest(Judging):
    steps: list[str] | Messages = Field(min_length=1)
    checkpoint_steps: list[PositiveInt] | None = Field(None, min_length=1, max_length=MAX_STEPS)


class RunRecord(BaseModel):
    """The run record, as `--json` prints it."""

    model_config = ConfigDict(extra="allow")

    finegrade: int = Field(description="The record's version.")
    kind: str
    criteria: list[str]
    model: str
    readout: str
    usage: dict[str, float | None]
    warnings: list[str]


class Score(RunRecord):
    value: float = Field(ge=0, le=1)
    by_criterion: dict[str, float]


class Comparison(RunRecord):
    rewards: Pair
    by_criterion: dict[str, Pair]
    preference: float


class Selection(RunRecord):
    index: int
    scores: list[float | None]
    rewards: list[float | None]
    ranking: list[int]
    confidence: float | None
    n_comparisons: int
    strategy: str


class Progress(RunRecord):
    steps: list[int]
    scores: list[float | None]


class Cause(BaseModel):
    type: str
    message: str


class Error(BaseModel):
    type: Literal["error"]
    error: Cause
