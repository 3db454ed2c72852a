"""Fits a calibration to labelled tasks, and checks it on tasks that the fit never saw."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from finegrade.errors import InputError
from finegrade.evaluation.columns import Columns, LabelRange
from finegrade.evaluation.intervals import Figure, Floats, mean, ratio
from finegrade.evaluation.judging import UNANIMOUS
from finegrade.evaluation.trial import read_trial
from finegrade.scales import logit
from finegrade.verifier.calibration import Calibration, Setting
from finegrade.verifier.record import Record

MIN_TASKS = 10
_FOLDS = 5
_RIDGE = 1.0  # on standardised features: a unit normal prior
_LEAST_WEIGHT = 1e-3  # so that a useless criterion never reverses the order, nor ties it
_EDGE = 1e-6


@dataclass(frozen=True)
class _Sample:
    """A row for each candidate."""

    features: Floats  # the logit of each criterion's score, then the log of the length
    labels: Floats
    tasks: NDArray[np.intp]  # numbered from 0, with no gaps

    def part(self, rows: NDArray[np.bool_]) -> "_Sample":
        tasks = np.unique(self.tasks[rows], return_inverse=True)[1]
        return _Sample(self.features[rows], self.labels[rows], tasks)

    def per_task(self, values: Floats) -> Floats:
        return np.bincount(self.tasks, values).astype(float)


class Fit:
    """Give it each task's record, from a run that judged every task."""

    def __init__(self) -> None:
        self._rows, self._labels = Columns(), LabelRange()
        self._setting: Setting | None = None
        self._criteria: list[str] = []
        self._tasks = 0

    def add(self, record: Record) -> None:
        trial = read_trial(record)
        if trial.reason == UNANIMOUS:
            raise InputError(
                "This run skipped the tasks whose candidates share a label, which would skew the "
                "chances. Fit on the tasks themselves, or on a record that was made with --all."
            )
        lists = (trial.by_criterion, trial.rewards, trial.labels, trial.lengths)
        read = [row for row in zip(*map(trial.known, lists), strict=False) if row[0]]
        if not read:
            return
        if self._setting and trial.setting != self._setting:
            raise InputError("A calibration needs records of one model, criteria and scale.")
        self._setting, self._criteria = trial.setting, trial.criteria
        for scores, reward, label, length in read:
            self._labels.include([label])
            logits = {f"score {name}": logit(scores[name]) for name in trial.criteria}
            size = math.log1p(length)
            self._rows.add(task=self._tasks, label=label, reward=reward, length=size, **logits)
        self._tasks += 1

    def finish(self) -> tuple[Calibration, Record]:
        """The calibration from all the tasks, and how that way of fitting did on tasks left out."""
        rows = self._rows
        labels = self._labels.fractions(rows["label"])
        if not self._setting or self._tasks < MIN_TASKS or labels.min() == labels.max():
            raise InputError(
                f"A calibration needs at least {MIN_TASKS} judged tasks, with both right and "
                f"wrong candidates among them. There are {self._tasks}."
            )
        columns = [*(f"score {name}" for name in self._criteria), "length"]
        features = np.column_stack([rows[name] for name in columns])
        sample = _Sample(features, labels, rows["task"].astype(np.intp))
        intercept, *weights, length = _chosen(sample).tolist()
        named = dict(zip(self._criteria, weights, strict=True))
        sizes = np.expm1(rows["length"])
        characters = (round(sizes.min()), round(sizes.max()))
        calibration = Calibration(self._setting, intercept, named, length, characters)
        predictions = {
            "base_rate": _held_out(sample, _base_rate),
            "raw": rows["reward"],
            "calibrated": _held_out(sample, _chosen),
        }
        checks = {name: _check(sample, chances) for name, chances in predictions.items()}
        about = {"tasks": self._tasks, "candidates": rows.rows, "folds": _FOLDS}
        return calibration, about | {"weights": named, "length": length, "held_out": checks}


def _chosen(sample: _Sample) -> Floats:
    """With a length term if that lowers the loss on tasks left out by over a standard error."""
    without, with_length = (
        sample.per_task(_loss(_held_out(sample, partial(_regress, length=length)), sample.labels))
        for length in (False, True)
    )
    gains = without - with_length
    return _regress(sample, length=gains.mean() > gains.std(ddof=1) / math.sqrt(len(gains)))


def _regress(sample: _Sample, length: bool) -> Floats:
    """Logistic regression. Gives the intercept, then a weight for each feature."""
    centre, spread = sample.features.mean(axis=0), sample.features.std(axis=0)
    spread[spread < _EDGE] = 1
    design = np.column_stack([np.ones(len(sample.labels)), (sample.features - centre) / spread])
    ridge = np.array([_RIDGE / 10, *[_RIDGE] * len(centre)])

    def objective(weights: Floats) -> tuple[float, Floats]:
        odds = design @ weights
        loss = np.logaddexp(0, odds).sum() - sample.labels @ odds + ridge @ weights**2 / 2
        return loss, design.T @ (expit(odds) - sample.labels) + ridge * weights

    free, criteria = (None, None), [(_LEAST_WEIGHT, None)] * (len(centre) - 1)
    bounds = [free, *criteria, free if length else (0, 0)]
    found = minimize(objective, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = found[1:] / spread
    return np.array([found[0] - weights @ centre, *weights])


def _base_rate(sample: _Sample) -> Floats:
    return np.array([logit(sample.labels.mean()), *np.zeros(sample.features.shape[1])])


def _held_out(sample: _Sample, fit: Callable[[_Sample], Floats]) -> Floats:
    """Each candidate's chance, by a fit that saw no candidate of its task."""
    folds = (np.random.default_rng(0).permutation(sample.tasks.max() + 1) % _FOLDS)[sample.tasks]
    chances = np.empty(len(sample.labels))
    for fold in range(_FOLDS):
        seen, held = sample.part(folds != fold), sample.features[folds == fold]
        weights, sizes = fit(seen), seen.features[:, -1]
        held[:, -1] = held[:, -1].clip(sizes.min(), sizes.max())
        chances[folds == fold] = expit(weights[0] + held @ weights[1:])
    return chances


def _loss(chances: Floats, labels: Floats) -> Floats:
    chances = chances.clip(_EDGE, 1 - _EDGE)
    return -labels * np.log(chances) - (1 - labels) * np.log(1 - chances)


def _check(sample: _Sample, chances: Floats) -> dict[str, Figure | None]:
    labels, total = sample.labels, sample.per_task
    sizes = total(np.ones(len(labels)))
    highest = np.zeros(len(sizes))
    np.maximum.at(highest, sample.tasks, chances)
    picked = (chances == highest[sample.tasks]).astype(float)
    return {
        "log_loss": ratio(total(_loss(chances, labels)), sizes),
        "brier": ratio(total((chances - labels) ** 2), sizes, share=True),
        "overconfidence": ratio(total(chances - labels), sizes),
        "selected": mean(total(picked * labels) / total(picked), share=True),
    }
