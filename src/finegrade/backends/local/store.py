"""Keys and values of computed tokens, kept as a prefix tree in bounded memory."""

from collections import OrderedDict
from collections.abc import Iterable

import torch
from torch import Tensor

ROOT = -1


class Store:
    """Gives each distinct prefix a slot, and reuses the slots that were needed longest ago."""

    def __init__(self) -> None:
        self.capacity = 0
        self._children: dict[tuple[int, int], int] = {}  # (parent's slot, token) -> slot
        self._edges: OrderedDict[int, tuple[int, int]] = OrderedDict()  # the reverse, oldest first
        self._tensors: dict[tuple[int, str], Tensor] = {}

    @property
    def bytes_per_token(self) -> int:
        return sum(tensor[0].nbytes for tensor in self._tensors.values())

    def find(self, tokens: Iterable[int], parent: int = ROOT) -> list[int]:
        """The slots of the leading tokens that are stored."""
        slots = []
        for token in tokens:
            if (parent := self._children.get((parent, token), ROOT)) == ROOT:
                break
            slots.append(parent)
        return slots

    def add(self, parent: int, token: int) -> int:
        """A slot for a new token, taken from the oldest one if the store is full."""
        slot = len(self._edges)
        if slot >= self.capacity:
            slot, edge = self._edges.popitem(last=False)
            del self._children[edge]
        self._edges[slot] = (parent, token)
        self._children[parent, token] = slot
        return slot

    def touch(self, slots: Iterable[int]) -> None:
        """Mark slots as just used. Children go before parents, so that only leaves are evicted."""
        for slot in slots:
            self._edges.move_to_end(slot)

    def clear(self, capacity: int) -> None:
        """Forget every token and give back the memory."""
        self.capacity = capacity
        self._children.clear()
        self._edges.clear()
        self._tensors.clear()

    def exchange(self, name: tuple[int, str], new: Tensor, write: Tensor, read: Tensor) -> Tensor:
        """Save one layer's new keys or values in the slots `write`, and fetch those in `read`.

        Both are shaped as attention takes them: (1, heads, tokens, head size).
        """
        rows = new[0].transpose(0, 1)
        held = self._tensors.get(name, rows[:0])
        if len(held) < self.capacity:
            grown = torch.empty(self.capacity, *rows.shape[1:], dtype=new.dtype, device=new.device)
            grown[: len(held)] = held
            held = self._tensors[name] = grown
        held.index_copy_(0, write, rows)
        return held.index_select(0, read).transpose(0, 1)[None]
