"""The second half of an evaluation: from the tasks' records to its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from finegrade.errors import InputError
from finegrade.evaluation.columns import Columns, LabelRange
from finegrade.evaluation.intervals import Floats, mean
from finegrade.evaluation.judging import UNANIMOUS, UNREADABLE, is_mixed
from finegrade.evaluation.performance import Performance
from finegrade.evaluation.plan import MAIN
from finegrade.evaluation.trial import RULES, Trial, read_trial
from finegrade.usage import Usage
from finegrade.verifier.record import Record, header

_MAX_SOURCES = 256  # with more names than this, they name runs and not what made them
_COUNTS = ("read", "mixed", "skipped", "unlabelled", "unreadable", "unlabelled_candidates")
_FEW_TASKS = 30


def summarise(records: Iterable[Record]) -> Record:
    """The evaluation record for the records that `judge_tasks` gave, in any order."""
    summary = _Summary()
    for record in records:
        summary.add(read_trial(record))
    return summary.record()


class _Summary:
    def __init__(self) -> None:
        self.labels, self.tasks = LabelRange(), Columns()
        self.sources: dict[str, Columns] = defaultdict(Columns)
        self.settings: dict[str, Performance] = {}
        self.counts: Counter[str] = Counter()
        self.spent = Usage()
        self.about: Record = {"model": None, "criteria": []}

    def add(self, trial: Trial) -> None:
        unreadable = trial.reason == UNREADABLE
        self.counts.update(read=1, unreadable=int(unreadable))
        if not (labels := trial.known(trial.labels)):
            self.counts["damaged" if unreadable else "unlabelled"] += 1
            return
        self.counts["unlabelled_candidates"] += len(trial.labels or ()) - len(labels)
        self.counts["mixed"] += is_mixed(labels)
        self.counts["skipped"] += trial.reason == UNANIMOUS
        row = self.tasks.rows
        self.labels.include(labels)
        self.tasks.add(oracle=max(labels), **trial.free_picks())
        self._add_sources(row, trial.known(trial.sources), labels)
        if trial.cost is None:
            return
        if trial.setting and trial.criteria:
            self.about = {"model": trial.setting.model, "criteria": trial.criteria}
        for name, attempt in {MAIN: trial, **trial.variants}.items():
            if name not in self.settings:
                self.settings[name] = Performance(name, self.labels)
            self.settings[name].add(row, trial, attempt)
            self.spent += attempt.usage

    def record(self) -> Record:
        if not self.tasks.rows:
            raise InputError(
                f"None of the {self.counts['read']:,} tasks can be evaluated: "
                f"{self.counts['unlabelled']:,} have no labels, and "
                f"{self.counts['unreadable']:,} could not be read."
            )
        oracle = self.labels.fractions(self.tasks["oracle"])
        free = {name: self.labels.fractions(self.tasks[name]) for name in RULES}
        chance = free["random"]
        free |= self._best_source(chance)
        best = max(free, key=lambda name: round(free[name].sum(), 9))
        results = [
            setting.result(chance, oracle, (best, free[best]), self.settings[MAIN])
            for setting in self.settings.values()
        ]
        main = results[0] if results else None
        return header("evaluation") | {
            "tasks": self.tasks.rows,
            "pass_at_1": float(chance.mean()),
            "oracle": float(oracle.mean()),
            "selected": self._selected(main, chance),
            **self.about,
            "figures": {"pass_at_1": mean(chance, True), "oracle": mean(oracle, True)},
            "baselines": [{"name": n, "selected": mean(won, True)} for n, won in free.items()],
            "best_baseline": best,
            "coverage": {name: self.counts[name] for name in _COUNTS},
            "verifier": main,
            "variants": results[1:],
            "spent": self.spent.as_dict(),
            "notes": list(self._notes(results)),
        }

    def _selected(self, main: Record | None, chance: Floats) -> float | None:
        if self.counts["skipped"] == self.tasks.rows:  # any pick would have done as well
            return float(chance.mean())
        return float(main["selected"]["value"]) if main and main["selected"] else None

    def _add_sources(self, row: int, sources: list[str], labels: list[float]) -> None:
        own = defaultdict(list)
        for source, label in zip(sources, labels, strict=False):
            own[source].append(label)
        for source, found in own.items():
            if source and (source in self.sources or len(self.sources) < _MAX_SOURCES):
                self.sources[source].add(row=row, credit=fmean(found))

    def _best_source(self, chance: Floats) -> dict[str, Floats]:
        """Always taking one source's candidate, or a random one where it has none."""
        earned = {}
        for name, own in self.sources.items():
            if own.rows > max(1, self.tasks.rows / 2):
                earned[name] = chance.copy()
                earned[name][own["row"].astype(int)] = self.labels.fractions(own["credit"])
        if len(earned) < 2:
            return {}
        best = max(sorted(earned), key=lambda name: earned[name].sum())
        return {f"source {best}": earned[best]}

    def _notes(self, results: list[Record]) -> Iterator[str]:
        counts, labels = self.counts, self.labels
        if counts["mixed"] < _FEW_TASKS:
            yield (
                f"The pick matters in fewer than {_FEW_TASKS} tasks, so only a large gain can be "
                "told from luck."
            )
        if results and counts["skipped"]:
            yield (
                f"{counts['skipped']:,} tasks whose candidates share a label were not judged. "
                "Costs assume that they cost as much as the others, and AUROC leaves them out."
            )
        for result in results:
            if result["failed"]:
                yield (
                    f"{result['name']}: {result['failed']:,} tasks could not be judged, "
                    "and count as a random pick."
                )
            if result["incomplete"]:
                yield (
                    f"{result['name']}: in {result['incomplete']:,} tasks, some candidates could "
                    "not be judged. They rank last, and are in no pair."
                )
        if unopened := counts["unreadable"] - counts["damaged"]:
            yield (
                f"In {unopened:,} tasks only the labels could be read. Each counts as a random "
                "pick, for the verifier and the baselines alike."
            )
        for name, what in [
            ("unlabelled", "tasks have no labels"),
            ("damaged", "tasks could not be read"),
            ("unlabelled_candidates", "candidates have no label"),
        ]:
            if counts[name]:
                yield f"{counts[name]:,} {what}, and are left out of every figure."
        if labels.stretched:
            yield f"Labels from {labels.lowest:g} to {labels.highest:g} count as 0 to 1."
