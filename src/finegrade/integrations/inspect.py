"""A scorer for Inspect AI."""

from typing import Any

from finegrade.errors import UnjudgedError, needs_extra
from finegrade.integrations.chats import Chat, read_completion, read_prompt
from finegrade.verifier import Verifier
from finegrade.verifier.explanation import explain
from finegrade.verifier.record import to_record

with needs_extra("inspect", "The Inspect scorer"):
    from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
    from inspect_ai.solver import TaskState


@scorer(metrics=[mean(), stderr()])
def verifier_scorer(criteria: Any = None, use_target: bool = True, **options: Any) -> Scorer:
    """Scores each sample in [0, 1]. One that cannot be judged is left unscored.

    The verifier sees the sample's target as the reference answer, unless `use_target` is false.
    Other keywords are the verifier's, and `model` is a finegrade model, not one of Inspect's.
    """
    verifier = Verifier(criteria=criteria, **options)
    rubric = verifier.setup().rubric

    async def score(state: TaskState, target: Target) -> Score:
        asked, answered = _split(state)
        prompt = read_prompt(asked, "\nor\n".join(target) if use_target else None)
        answer = state.output.completion
        try:
            result = await verifier.ascore(
                prompt.text, read_completion(answered), images=prompt.images or None
            )
        except UnjudgedError as error:
            return Score.unscored(reason="grader_failed", answer=answer, explanation=str(error))
        return Score(
            value=result.value,
            answer=answer,
            explanation=explain(result, rubric),
            metadata=to_record(result, evidence=False),
        )

    return score


def _split(state: TaskState) -> tuple[Chat, Chat]:
    """What the model was given, and what it did. A sample's input may hold turns of its own."""
    given = 0 if isinstance(state.input, str) else sum(m.role == "assistant" for m in state.input)
    turns = [index for index, m in enumerate(state.messages) if m.role == "assistant"]
    if len(turns) <= given:
        return state.input, state.output.completion
    return state.messages[: turns[given]], state.messages[turns[given] :]
