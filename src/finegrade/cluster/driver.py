"""Hands work to a cluster, and gives back what one process would."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from finegrade.cluster.connection import connected
from finegrade.cluster.layout import Needs, lay_out
from finegrade.usage import USAGE
from finegrade.verifier import Options
from finegrade.verifier.judge import log_once
from finegrade.verifier.setup import Setup

Item = TypeVar("Item")
T = TypeVar("T")


def spread(
    work: Callable[[Options, Iterator[Item]], Iterable[T]],
    items: Iterable[Item],
    setups: Sequence[Setup],
    announce: Callable[[str], None] = lambda text: None,
) -> Generator[T, None, None]:
    """The results of `work(options, chunk)` over all the items, in order.

    `setups` are all that the work will use. `options` are those of the first, with the worker's
    share of the rate limit and the cluster's one budget. A chunk whose worker dies is done again.
    """
    needs = Needs.of(setups)
    with connected(), TemporaryDirectory(prefix="finegrade-") as folder:
        import ray

        from finegrade.cluster import pipeline
        from finegrade.cluster.spool import Spool

        if not (spool := Spool(items, Path(folder, "tasks"))):
            return
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        layout = lay_out(needs, nodes, len(spool))
        share = f", requests in flight for each: {layout.max_workers}" if needs.limit else ""
        announce(f"Ray nodes: {len(nodes)}, workers: {layout.workers}{share}")
        for made in pipeline.run(work, spool, setups[0], needs, layout):
            USAGE.add(made.usage)
            for warning in made.warnings:
                log_once(warning)
            yield from made.results
            if made.error:
                raise made.error
