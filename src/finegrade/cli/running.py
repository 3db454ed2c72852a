"""Runs a command's jobs, and prints each result as soon as its turn comes."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from finegrade.bridge import Work
from finegrade.cli import output, tables
from finegrade.errors import VerifierError
from finegrade.tasks import BadTask, Task
from finegrade.usage import Usage
from finegrade.verifier import Comparison, Options, Result, Score, Selection
from finegrade.verifier.batch import in_order
from finegrade.verifier.calls import CALLS, perform, rehearse
from finegrade.verifier.record import Record, failure_record, to_record
from finegrade.verifier.setup import Setup

T = TypeVar("T")
_SAMPLE = 20  # jobs that stand for a whole file when the embedded engine forecasts its time


@dataclass(frozen=True)
class Job:
    label: dict[str, Any]  # what tells its line of output from the others; empty if it is alone
    task: Task | BadTask

    def __str__(self) -> str:
        return "/".join(map(str, self.label.values()))


Outcomes = Generator[tuple[Job, T | VerifierError], None, None]


@dataclass(frozen=True)
class Run:
    setup: Setup
    call: str
    json: bool
    threshold: float | None
    on_ray: bool = False

    def judge(self, jobs: Iterator[Job], total: int | None, record: Path | None) -> int:
        """Gives the exit status: that of the gravest outcome."""
        status, models = 0, set()
        results = self._spread(jobs) if self.on_ray else self._results(self._forecast(jobs, total))
        with (
            output.recording(record) as save,
            output.progress_bar(total, shown=total != 1) as advance,
            closing(results),
        ):
            for job, result in results:
                save(partial(_record, job, result, evidence=True))
                status = max(status, self._report(job, result))
                if isinstance(result, Result) and result.readings:
                    models.add(f"{result.model} ({result.readout})")
                if job.label.get("candidate", 0) == 0:
                    advance()
        output.note_spent(models)
        return status

    def estimate(self, jobs: Iterator[Job]) -> int:
        costs = self._each(jobs, partial(rehearse, self.setup, CALLS[self.call]))
        return print_estimate(((str(job), cost) for job, cost in costs), self.json)

    def _results(self, jobs: Iterator[Job]) -> Outcomes[Result]:
        return self._each(jobs, partial(perform, self.setup, CALLS[self.call]))

    def _spread(self, jobs: Iterator[Job]) -> Outcomes[Result]:
        from finegrade.cluster import spread

        return spread(partial(_judge_chunk, self.call), jobs, [self.setup], output.note)

    def _each(self, jobs: Iterator[Job], work: Callable[[Task], Work[T]]) -> Outcomes[T]:
        async def attempt(job: Job) -> T:
            if isinstance(job.task, BadTask):
                raise job.task.error
            return await work(job.task)

        with closing(in_order(jobs, attempt, self.setup.window)) as started:
            for job, future in started:
                yield job, future.result()

    def _forecast(self, jobs: Iterator[Job], total: int | None) -> Iterator[Job]:
        """Tell the embedded engine how much is coming, so that it can warn of a long wait."""
        engines = self.setup.engines()
        if not engines or not total or total == 1:
            return jobs
        sample = list(itertools.islice(jobs, _SAMPLE))
        costs = self._each(iter(sample), partial(rehearse, self.setup, CALLS[self.call]))
        tokens = sum(u.uncached_input_tokens for _, u in costs if isinstance(u, Usage))
        for engine in engines:
            engine.forecast(tokens * total // len({job.task.id for job in sample}))
        return itertools.chain(sample, jobs)

    def _report(self, job: Job, result: Result | VerifierError) -> int:
        if self.json:
            output.print_json(_record(job, result, evidence=False))
        if isinstance(result, VerifierError):
            return _complain(str(job), result)
        if not self.json and job.label:
            print(
                output.plain(f"{job}  {tables.summary(result)}{_source(job, result)}"), flush=True
            )
        elif not self.json and isinstance(job.task, Task):
            tables.print_result(result, [str(given) for given in job.task.candidates])
        if isinstance(result, Selection) and None in result.scores:
            return output.NOT_JUDGED
        if self.threshold is None:
            return 0
        if (reward := _best_reward(result)) is None:
            output.note("Nothing was read, so there is no reward to hold to --threshold.")
            return output.NOT_JUDGED
        return output.BELOW_THRESHOLD if output.is_below(reward, self.threshold, str(job)) else 0


def print_estimate(costs: Iterable[tuple[str, Usage | VerifierError]], json: bool) -> int:
    """Print the sum of a dry run's costs, which come by task, and give the exit status."""
    status, total = 0, Usage()
    for task, cost in costs:
        if isinstance(cost, VerifierError):
            status = max(status, _complain(task, cost))
        else:
            total += cost
    if json:
        output.print_json(total.as_dict())
    else:
        print(f"About {output.describe(total)}")
    return status


def _judge_chunk(call: str, options: Options, jobs: Iterator[Job]) -> Outcomes[Result]:
    return Run(Setup(options), call, json=False, threshold=None)._results(jobs)


def _source(job: Job, result: Result) -> str:
    """In a folder of runs, an index alone does not tell which run won."""
    if isinstance(result, Selection) and isinstance(job.task, Task) and job.task.sources:
        source = job.task.sources[result.index]
        return f"  from {source}" if source else ""
    return ""


def _best_reward(result: Result) -> float | None:
    if isinstance(result, Selection):
        return result.rewards[result.index]
    if isinstance(result, Comparison):
        return max(result.rewards)
    return result.value if isinstance(result, Score) else None


def _record(job: Job, result: Result | VerifierError, evidence: bool) -> Record:
    if isinstance(result, VerifierError):
        return job.label | failure_record(result)
    record = job.label | to_record(result, evidence)
    if isinstance(job.task, Task) and job.task.sources and "candidate" not in job.label:
        record["sources"] = job.task.sources
    return record


def _complain(task: str, error: VerifierError) -> int:
    output.note(f"Error in task {task}: {error}" if task else f"Error: {error}")
    return output.exit_status(error)
