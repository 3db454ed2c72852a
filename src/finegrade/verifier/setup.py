"""Options, resolved into the things that they name."""

import copy
from dataclasses import replace
from typing import Any

from finegrade.backends import open_backend
from finegrade.backends.local import LocalBackend
from finegrade.readout import Reader
from finegrade.rubrics import load_rubric
from finegrade.scales import load_scale
from finegrade.scheduler import Allowance, Line, load_budget, open_cache, traffic_to
from finegrade.usage import Tally
from finegrade.verifier.calibration import load_calibration
from finegrade.verifier.options import Model, Options


class Setup:
    """All the tasks of one call share these, and so share one budget."""

    def __init__(self, options: Options, partial: bool = False) -> None:
        self.options = options
        self.partial = partial  # candidates are work under way, so a score is a degree
        self.rubric = load_rubric(options.criteria)
        if options.ground_truth_note is not None:
            self.rubric = replace(self.rubric, note=options.ground_truth_note)
        self.scale = None if options.scale is None else load_scale(options.scale)
        saved = options.calibration
        self.calibration = None if saved is None else load_calibration(saved)
        given = options.budget
        self.allowance = (
            given if isinstance(given, Allowance | None) else Allowance(load_budget(given))
        )
        self.cache = open_cache(options.cache)
        self.window = 2 * (options.max_workers or 64)  # tasks under way, to keep the limit full

    def with_model(self, model: Model, scorer: Model | None = None, **changes: Any) -> "Setup":
        """The same questions, cache and budget, for another model."""
        other = copy.copy(self)
        own: dict[str, Any] = {"model": model, "scorer": scorer, "client": None, "price": None}
        other.options = replace(self.options, **own | changes)
        return other

    def line(self, model: Model | None, tally: Tally, client: Any = None) -> Line:
        options = self.options
        return Line(
            traffic_to(open_backend(model, client)),
            tally,
            self.cache,
            self.allowance,
            options.timeout,
            options.max_workers,
            options.price,
        )

    def engines(self) -> list[LocalBackend]:
        """The models of the panel that run in this process."""
        backends = (open_backend(model, self.options.client) for model in self.options.models)
        return [backend for backend in backends if isinstance(backend, LocalBackend)]

    def readers(self, tally: Tally) -> list[Reader]:
        """One for each model of the panel."""
        options = self.options
        scorer = None if options.scorer is None else self.line(options.scorer, tally)
        return [
            Reader(self.line(model, tally, options.client), scorer, options.samples, options.strict)
            for model in options.models
        ]
