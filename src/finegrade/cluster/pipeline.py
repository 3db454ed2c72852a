"""The Ray Data pipeline: from a spool, through a pool of workers, back in order."""

import math
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import ray
from ray.data import ActorPoolStrategy, ExecutionResources

from finegrade.cluster.layout import Layout, Needs
from finegrade.cluster.ledger import Ledger, SharedAllowance
from finegrade.cluster.spool import COLUMN, Chunks, Spool
from finegrade.cluster.worker import Worker, Yield
from finegrade.errors import VerifierError
from finegrade.verifier import Options
from finegrade.verifier.setup import Setup

_CHUNK_TASKS, _EMBEDDED_CHUNK_TASKS = 256, 4
_CHUNKS_A_WORKER = 4  # at least, so that a short run is shared too
_STORE_BYTES = 256 * 2**20  # of chunks and results that wait


def run(
    work: Callable[..., Any], spool: Spool, setup: Setup, needs: Needs, layout: Layout
) -> Iterator[Yield]:
    most = _EMBEDDED_CHUNK_TASKS if needs.embedded else _CHUNK_TASKS
    spans = [*spool.chunks(min(most, math.ceil(len(spool) / layout.workers / _CHUNKS_A_WORKER)))]
    # Reads take no CPU from Ray's count, since the workers may hold them all.
    chunks = ray.data.read_datasource(
        Chunks(spool.path, spans), num_cpus=0, concurrency=1, override_num_blocks=len(spans)
    )
    chunks.context.execution_options.preserve_order = True
    chunks.context.execution_options.resource_limits = ExecutionResources.for_limits(
        object_store_memory=_STORE_BYTES
    )
    # With two chunks under way, one keeps the limit full while the other's last tasks end.
    pool = ActorPoolStrategy(
        size=layout.workers,
        max_tasks_in_flight_per_actor=2,
        max_concurrent_calls_per_actor=2,
        enable_true_multi_threading=True,
    )
    options = _for_workers(setup, layout)
    yields = chunks.map_batches(
        Worker,
        fn_constructor_args=(work, options, needs.environment, os.getcwd()),
        batch_size=None,
        batch_format="pyarrow",
        compute=pool,
        num_cpus=layout.cpus,
        num_gpus=layout.gpus,
    )
    batches: Any = iter(yields.iter_batches(batch_size=None, batch_format="pyarrow"))
    try:
        with closing(batches):
            for batch in batches:
                yield from map(pickle.loads, batch[COLUMN].to_pylist())
    except ray.exceptions.RayError as error:
        raise VerifierError(f"Ray gave up; the same command resumes the run. {error}") from error


def _for_workers(setup: Setup, layout: Layout) -> Options:
    """The rubric and calibration go along, so that their files need be only on this node."""
    options = setup.options.but(max_workers=layout.max_workers, calibration=setup.calibration)
    if options.criteria is not None:
        options = replace(options, criteria=setup.rubric)
    if setup.allowance:
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        # Requests that wait for room must never fill the slots that settling needs.
        actor = ray.remote(Ledger).options(num_cpus=0, label_selector=here, max_concurrency=10**5)
        ledger = actor.remote(setup.allowance.budget, options.timeout)
        options = replace(options, budget=SharedAllowance(setup.allowance.budget, ledger))
    return options
