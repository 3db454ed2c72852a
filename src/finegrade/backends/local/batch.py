"""Packs queries into one forward pass, as a tree in which each distinct token appears once."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from finegrade.backends.local.query import Query, Tokens
from finegrade.backends.local.store import ROOT, Store

_MAX_READS = 128  # each is a row of logits as wide as the vocabulary
_GROWTH = 512  # slots; growing copies the store, so not for every token written


@dataclass(frozen=True)
class Row:
    """A token to compute. `path` holds its ancestors' slots and, at `position`, its own."""

    token: int
    position: int
    path: list[int]


@dataclass
class Share:
    """One query's part in a pass."""

    computed: list[int] = field(default_factory=list)  # positions
    reads: list[int] = field(default_factory=list)  # indices into the batch's reads


class Batch:
    """The tokens of one pass, the stored tokens that they attend to, and where logits are read."""

    def __init__(self, store: Store, size: int) -> None:
        self._store, self._size = store, size
        self.rows: dict[int, Row] = {}  # by slot
        self.seen: dict[int, int] = {}  # slot -> position, for every row and ancestor
        self.reads: dict[int, int] = {}  # slot -> index among the rows of logits
        self.shares: list[Share] = []

    def add(self, query: Query) -> bool:
        """Take as much of a query as there is room for. Return whether another may follow."""
        tokens = query.prompt.tokens
        path = self._store.find(tokens)
        unseen = len(tokens) - sum(slot in self.seen for slot in path)
        needed = len(self.seen) + unseen + sum(map(len, query.branches))
        if needed > self._store.capacity:
            if self.shares:
                return False
            self._store.capacity = needed + _GROWTH
        share = Share()
        self.shares.append(share)
        self._keep(path, 0)
        self._extend(path, tokens[len(path) :][: self._size - len(self.rows)], share)
        if len(path) == len(tokens):
            share.reads = [self._read(path, tokens, branch, share) for branch in query.branches]
        return len(self.rows) < self._size and len(self.reads) < _MAX_READS

    def close(self) -> None:
        """Leave the store's slots in the order in which they may be evicted."""
        self._store.touch(reversed(self.seen))

    def mask(self) -> NDArray[np.bool_]:
        """For each row, which of the seen tokens are itself or its ancestors."""
        columns = {slot: column for column, slot in enumerate(self.seen)}
        mask = np.zeros((len(self.rows), len(columns)), dtype=np.bool_)
        done: dict[int, int] = {}
        for index, (slot, row) in enumerate(self.rows.items()):
            if row.position and (parent := row.path[row.position - 1]) in done:
                mask[index] = mask[done[parent]]
            else:
                mask[index, [columns[ancestor] for ancestor in row.path[: row.position]]] = True
            mask[index, columns[slot]] = True
            done[slot] = index
        return mask

    def _keep(self, slots: list[int], position: int) -> None:
        self._store.touch(slots)
        self.seen.update(zip(slots, range(position, position + len(slots)), strict=True))

    def _extend(self, path: list[int], tokens: Tokens, share: Share) -> None:
        for token in tokens:
            slot = self._store.add(path[-1] if path else ROOT, token)
            self.seen[slot] = len(path)
            path.append(slot)
            self._compute(token, path, share)

    def _compute(self, token: int, path: list[int], share: Share) -> None:
        self.rows[path[-1]] = Row(token, len(path) - 1, path)
        share.computed.append(len(path) - 1)

    def _read(self, stem: list[int], tokens: Tokens, branch: Tokens, share: Share) -> int:
        found = self._store.find(branch, stem[-1])
        self._keep(found, len(stem))
        path = stem + found
        self._extend(path, branch[len(found) :], share)
        if path[-1] not in self.rows:  # the store holds its keys and values, but not its logits
            self._compute((branch or tokens)[-1], path, share)
        return self.reads.setdefault(path[-1], len(self.reads))
