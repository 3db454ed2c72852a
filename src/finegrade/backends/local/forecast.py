"""Tells the user, once, when a job will keep the CPU busy for long."""

import functools
import logging
import statistics
import time
from typing import Any

import torch

_LONG_SECONDS = 60
_EFFICIENCY = 0.8  # the share of a pass that goes to the weights' matrix products
_ROOM_COST = 5  # in tokens read: writing one costs about ten, and a reply fills half of its room


class Forecast:
    """Estimates time from the model's size and this machine's measured matrix speed."""

    def __init__(self, model: Any) -> None:
        self._silent = model.device.type != "cpu"
        self._weights = model.get_decoder().num_parameters(exclude_embeddings=True)

    def warn(self, tokens: int, room: int) -> None:
        """`tokens` are to be read, and the longest reply may take `room`. Replies share passes."""
        if self._silent:
            return
        rate = _EFFICIENCY * _multiplications_per_second() / self._weights
        if (seconds := (tokens + _ROOM_COST * room) / rate) < _LONG_SECONDS:
            return
        self._silent = True
        logging.getLogger("finegrade").warning(
            "This will take about %s on the CPU (%s tokens at about %.0f a second%s). A server is "
            "faster: set OPENAI_BASE_URL to one with a GPU (vLLM, llama-server), or name a hosted "
            "model as provider:model.",
            f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{seconds / 60:.0f} min",
            f"{tokens:,}",
            rate,
            ", then a written reply" if room else "",
        )


@functools.cache
def _multiplications_per_second() -> float:
    tokens, weights = torch.ones(512, 2048), torch.ones(2048, 2048)
    timings = []
    for _ in range(3):
        start = time.perf_counter()
        torch.mm(weights, tokens.T)
        timings.append(time.perf_counter() - start)
    return len(tokens) * weights.numel() / statistics.median(timings)
