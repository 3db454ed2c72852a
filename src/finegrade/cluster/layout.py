"""How many workers a cluster gets, what each may send, and which settings it is given."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from finegrade import bridge
from finegrade.backends.endpoints import current_endpoints
from finegrade.backends.target import Target, resolve
from finegrade.errors import SetupError
from finegrade.usage import Tally
from finegrade.verifier.setup import Setup

_REQUESTS_A_WORKER = 8  # fewer do not repay a process
_SETTINGS = (
    *("FINEGRADE_MODEL", "FINEGRADE_CACHE", "FINEGRADE_ENDPOINTS"),
    *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
)


@dataclass(frozen=True)
class Needs:
    """What the models of a run ask of a cluster."""

    embedded: bool
    limit: int | None  # requests in flight, over all workers; None if no server is called
    environment: dict[str, str | None]  # None for a variable that must not be set

    @classmethod
    def of(cls, setups: Sequence[Setup]) -> "Needs":
        """A wrong key or address shows here, before Ray starts."""
        models = dict(_models(setups))
        hosted = {model: target for model, target in models.items() if isinstance(target, Target)}
        lines = (setups[0].line(model, Tally()) for model in hosted)
        limit = min((bridge.run(line.profile()).concurrency for line in lines), default=None)
        keys = {target.key for target in hosted.values()}
        return cls(len(hosted) < len(models), limit, _environment(keys))


@dataclass(frozen=True)
class Layout:
    workers: int
    cpus: float  # for each worker, as is the rest
    gpus: int
    max_workers: int | None


def lay_out(needs: Needs, nodes: Sequence[Mapping[str, float]], tasks: int) -> Layout:
    """An embedded engine gets a GPU, or else a whole node. A client of a server gets a core."""
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cores:
        raise SetupError("No node of the Ray cluster offers a CPU. Start a worker node first.")
    cards = sum(int(min(node.get("GPU", 0), node.get("CPU", 0))) for node in nodes)
    if not needs.embedded:
        useful = max(len(cores), (needs.limit or 0) // _REQUESTS_A_WORKER)
        workers, cpus, gpus = min(sum(cores), useful), 1, 0
    else:
        workers, cpus, gpus = (cards, 1, 1) if cards else (len(cores), min(cores), 0)
    workers = min(workers, tasks, needs.limit or workers)
    return Layout(workers, cpus, gpus, needs.limit and needs.limit // workers)


def _models(setups: Sequence[Setup]) -> Iterator[tuple[str | None, Target | str]]:
    for options in (setup.options for setup in setups):
        for model in (*options.models, *filter(None, (options.scorer, options.auditor))):
            if options.client or not isinstance(model, str | None):
                raise SetupError("On Ray, name each model as provider:model, with no client.")
            yield model, resolve(model)


def _environment(keys: set[str]) -> dict[str, str | None]:
    """What makes a worker choose the same models. Of the keys, only those in use travel."""
    rows = current_endpoints().values()
    secret = {name: os.environ.get(name, "") for row in rows for name in row.key_variables}
    names = (*_SETTINGS, *(row.url_variable for row in rows if row.url_variable))
    return {name: os.environ.get(name) for name in names} | {
        name: key if key.strip() in keys - {""} else None for name, key in secret.items()
    }
