import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.cluster.connection import connected
from finegrade.cluster.layout import Layout, Needs, lay_out
from finegrade.cluster.ledger import Ledger
from finegrade.errors import BudgetError, SetupError
from finegrade.scheduler.budget import Budget
from finegrade.usage import Usage
from finegrade.verifier import Options
from finegrade.verifier.setup import Setup

NODES = [{"memory": 1}, {"CPU": 8}, {"CPU": 16}]


@settings(derandomize=True, deadline=None)
@given(
    st.booleans(), st.integers(1, 500), st.integers(1, 99), st.lists(st.integers(1, 64), min_size=1)
)
def test_the_workers_together_keep_to_the_limit(embedded, limit, tasks, cores):
    layout = lay_out(Needs(embedded, limit, {}), [{"CPU": n} for n in cores], tasks)
    assert limit / 2 <= layout.workers * layout.max_workers <= limit
    assert sum(n // layout.cpus for n in cores) >= layout.workers


def test_an_engine_gets_a_gpu_or_else_a_node():
    engine = Needs(True, None, {})
    assert lay_out(engine, NODES, 100) == Layout(2, 8, 0, None)
    assert lay_out(engine, [*NODES, {"CPU": 8, "GPU": 4}], 100) == Layout(4, 1, 1, None)
    with pytest.raises(SetupError, match="offers a CPU"):
        lay_out(engine, NODES[:1], 100)


def test_a_cluster_that_is_not_there_is_a_setup_error_with_a_way_out(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("Could not find any running Ray instance.")

    monkeypatch.setenv("RAY_ADDRESS", "auto")
    monkeypatch.setattr("ray.init", refuse)
    with pytest.raises(SetupError, match="Unset RAY_ADDRESS"), connected():
        pass


def test_only_the_keys_in_use_travel(chat_server, monkeypatch):
    server = chat_server(float)
    monkeypatch.setenv("OPENAI_API_KEY", "in-use")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "idle")
    needs = Needs.of([Setup(Options())])
    sent = {name: value for name, value in needs.environment.items() if value}
    del sent["FINEGRADE_CACHE"]
    assert sent == {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "in-use"}
    assert (needs.embedded, needs.limit) == (False, 64)


async def test_a_dead_workers_reservation_is_neither_reused_nor_waited_for_forever():
    ledger, call = Ledger(Budget(calls=2), patience=0.01), Usage(calls=1)
    assert await ledger.reserve(call) is None  # never settled
    assert await ledger.reserve(call) is None
    await ledger.settle(call, call)
    assert isinstance(await ledger.reserve(call), BudgetError)


def test_chunks_cover_the_spool_and_shrink_for_large_tasks(tmp_path):
    from finegrade.cluster.spool import Spool

    spool = Spool([*"abcde", "x" * 5 * 2**20, "f"], tmp_path / "spool")
    spans = list(spool.chunks(4))
    assert len(spans) == 3
    stored = spool.path.read_bytes()
    assert b"".join(stored[span.start : span.stop] for span in spans) == stored
