from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.backends.local.batch import Batch
from finegrade.backends.local.query import Prompt, Query
from finegrade.backends.local.store import Store


def sequences(shortest, longest):
    return st.lists(st.integers(0, 2), min_size=shortest, max_size=longest).map(tuple)


QUERIES = st.builds(
    Query, st.builds(Prompt, sequences(1, 12)), st.lists(sequences(0, 2), min_size=1, max_size=3)
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(QUERIES, max_size=15), st.integers(1, 10), st.integers(18, 30))
def test_every_read_sees_exactly_its_own_tokens(queries, size, capacity):
    store, held = Store(), {}  # slot -> the tokens from which it was last computed
    store.clear(capacity)
    while queries:
        batch = Batch(store, size)
        all(batch.add(query) for query in queries)
        batch.close()
        for (slot, row), visible in zip(batch.rows.items(), batch.mask(), strict=True):
            seen = [other for other, shown in zip(batch.seen, visible, strict=True) if shown]
            *ancestors, own = sorted(seen, key=batch.seen.get)
            held[slot] = (*(held[ancestors[-1]] if ancestors else ()), row.token)
            assert (own, row.position) == (slot, len(ancestors))
            assert [held[a] for a in ancestors] == [held[slot][:i] for i in range(1, len(seen))]
        read = [held[slot] for slot in batch.reads]
        done = [(q, share) for q, share in zip(queries, batch.shares, strict=False) if share.reads]
        for query, share in done:
            assert [read[i] for i in share.reads] == [
                query.prompt.tokens + b for b in query.branches
            ]
        assert store.capacity == capacity
        queries = queries[len(done) :]
