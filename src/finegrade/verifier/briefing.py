"""What the embedded default makes of a task before it sees any candidate.

It believes almost any worked calculation that it is shown, yet can often do the sum itself.
"""

import re
from dataclasses import dataclass, field, replace

from finegrade.backends.protocol import Request
from finegrade.content import text_of
from finegrade.prompts import Cue, Question
from finegrade.prompts.quoting import quote_content
from finegrade.readout import Reader
from finegrade.scales import YES_NO
from finegrade.usage import Usage

IS_MATHS = Cue("Is the task a maths problem? Answer yes or no.", YES_NO)
WANTS_NUMBER = Cue(
    "Does the task ask for a number to be calculated? Answer yes or no.", YES_NO, bias=3.0
)

_SOLVE = (
    "Solve the problem. Show only the equations, with very few words. "
    'End with "Answer:" and the final answer.'
)
_SOLUTION_TOKENS = 256
_LONGEST_TASK = 2000  # characters; a longer one is beyond it, and would be read twice for nothing
_LONGEST_ANSWER = 200


@dataclass(frozen=True)
class Briefing:
    """The default is what holds when the task was not looked at: the stricter biases."""

    maths: bool = True
    answer: str = ""  # the model's own, if it reached one
    usage: Usage = field(default_factory=Usage)  # what it cost when it was first made


async def brief(reader: Reader, task: Question) -> Briefing:
    """`task` shows no candidate. A note may hold the true answer, so it rules out solving."""
    maths, usage = await _holds(reader, task, IS_MATHS)
    if not maths or task.note or len(text_of(task.problem)) > _LONGEST_TASK:
        return Briefing(maths, usage=usage)
    wants_number, more = await _holds(reader, task, WANTS_NUMBER)
    if not wants_number:
        return Briefing(usage=usage + more)
    problem = quote_content(task.problem)
    solved = await reader.write(Request(_SOLVE, problem, "", _SOLUTION_TOKENS, temperature=0))
    return Briefing(answer=_final(solved.reasoning), usage=usage + more + solved.usage)


async def _holds(reader: Reader, task: Question, cue: Cue) -> tuple[bool, Usage]:
    verdict = await reader.read(replace(task, scale=cue.scale, cue=cue))
    return cue.chance(verdict.distributions[0].value) > 0.5, verdict.usage


def _final(solution: str) -> str:
    """What follows the last "Answer:", if that is short and holds a number."""
    *working, last = re.split(r"(?i)answer:", solution.replace("**", ""))
    answer = " ".join(last.split()).rstrip(".")
    return answer if working and len(answer) <= _LONGEST_ANSWER and re.search(r"\d", answer) else ""
