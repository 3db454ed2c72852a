"""The first half of an evaluation: from tasks to one plain record each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from statistics import fmean

import msgspec

from finegrade.errors import SetupError, VerifierError
from finegrade.evaluation.answers import answer_groups
from finegrade.evaluation.costs import cost_alone
from finegrade.evaluation.plan import MAIN, Plan, sharing_readings
from finegrade.scheduler import gather
from finegrade.tasks import BadTask, Task
from finegrade.usage import Usage
from finegrade.verifier import Reading, choosing
from finegrade.verifier.batch import in_order
from finegrade.verifier.calibration import length_of
from finegrade.verifier.calls import rehearse
from finegrade.verifier.candidates import Case, listed, open_case
from finegrade.verifier.judge import Judge
from finegrade.verifier.record import Record, failure_record, header, to_record
from finegrade.verifier.setup import Setup

# Why a task was not judged
UNREADABLE, UNLABELLED = "unreadable", "unlabelled"
UNANIMOUS, NO_VERIFIER = "one label", "baselines only"
_NEAR = 4  # tasks under way when the embedded engine must keep their prompts between variants


def judge_tasks(tasks: Iterable[Task | BadTask], plan: Plan) -> Iterator[Record]:
    """A record for each task, in order. No task depends on another, and memory stays flat."""
    setups = plan.setups()
    window = setups[MAIN].window if setups else _NEAR
    if len(setups) > 1 and any(setup.engines() for setup in setups.values()):
        window = _NEAR
    with closing(in_order(tasks, partial(_record, plan, setups), window)) as started:
        for task, future in started:
            found = future.result()
            if isinstance(found, VerifierError):
                # Only tasks where the pick matters are opened, so dropping one would skew the rest.
                labels = list(task.labels) if isinstance(task, Task) and task.labels else None
                found = _skipped(UNREADABLE) | {"error": str(found), "labels": labels}
            yield {"id": task.id} | found


def estimate_tasks(tasks: Iterable[Task | BadTask], plan: Plan) -> dict[str, Usage]:
    """About what each setting would cost by itself. No prompt is sent."""
    setups = plan.setups()

    async def estimate(task: Task) -> list[Usage]:
        return [await rehearse(setup, choosing.select, task) for setup in setups.values()]

    totals = dict.fromkeys(setups, Usage())
    judged = (task for task in tasks if isinstance(task, Task) and not _reason(task, plan))
    with closing(in_order(judged, estimate, _NEAR)) as started:
        for _, future in started:
            if isinstance(costs := future.result(), VerifierError):
                raise costs
            totals = {name: totals[name] + cost for name, cost in zip(setups, costs, strict=True)}
    return totals


def is_mixed(labels: Iterable[float | None] | None) -> bool:
    """Whether the pick matters."""
    return len(set(labels or ()) - {None}) > 1


def _reason(task: Task, plan: Plan) -> str | None:
    """Why the task is not to be judged."""
    if not task.labels:
        return UNLABELLED
    if plan.baselines_only:
        return NO_VERIFIER
    return None if plan.judge_all or is_mixed(task.labels) else UNANIMOUS


def _skipped(reason: str) -> Record:
    return header("skipped") | {"reason": reason}


async def _record(plan: Plan, setups: dict[str, Setup], task: Task | BadTask) -> Record:
    if isinstance(task, BadTask):
        raise task.error
    record: Record = {"labels": task.labels, "sources": task.sources}
    reason = _reason(task, plan)
    if not reason or is_mixed(task.labels):
        # Baselines look only at the candidates, so they do without a problem that the logs lack.
        problem = task.problem or (reason and "unknown")
        images = None if reason else list(task.images) or plan.options.images
        case = await open_case(problem, listed(task.candidates), images)
        record["lengths"] = list(map(length_of, case.candidates))
        record["answers"] = answer_groups(case.candidates)
        if not reason:
            record |= await _judged(plan, setups, case)
    plain: Record = msgspec.to_builtins(_skipped(reason) | record if reason else record)
    return plain


async def _judged(plan: Plan, setups: dict[str, Setup], case: Case) -> Record:
    """All settings run at once, so that whatever they share is computed once."""
    judges = [await Judge.open(setup, case) for setup in sharing_readings(setups).values()]
    main, *variants = await gather(
        _selection(judge, len(judges) > 1, plan.evidence and judge is judges[0]) for judge in judges
    )
    means = judges[0].criterion_means()
    return main | {
        "by_criterion": means,
        "setting": judges[0].setting,
        "variants": dict(zip(list(setups)[1:], variants, strict=True)),
    }


async def _selection(judge: Judge, shared: bool, evidence: bool) -> Record:
    try:
        record = to_record(await choosing.select(judge), evidence)
    except SetupError:
        raise
    except VerifierError as error:
        record = failure_record(error) | {"usage": judge.tally.total.as_dict()}
    cost = cost_alone(judge, shared).as_dict()
    return record | {"cost": cost, "slot_leads": _slot_leads(judge.readings)}


def _slot_leads(readings: list[Reading]) -> list[float]:
    """For each pair that was read in both orders, what slot A added to a candidate's lead."""
    leads = defaultdict(list)
    for reading in readings:
        if reading.scores and len(reading.slots) == 2:
            leads[reading.slots, reading.criterion].append(reading.scores[0] - reading.scores[1])
    return [
        (fmean(own) + fmean(leads[(b, a), criterion])) / 2
        for ((a, b), criterion), own in leads.items()
        if a < b and ((b, a), criterion) in leads
    ]
