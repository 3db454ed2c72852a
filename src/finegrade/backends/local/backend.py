"""The embedded engine as a back end."""

import asyncio
import functools
import os
import platform
import shutil

from finegrade.backends.local.checkpoint import Checkpoint, locate
from finegrade.backends.local.worker import Worker
from finegrade.backends.protocol import Profile, Reply, Request
from finegrade.errors import InputError
from finegrade.usage import Price

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
_DTYPES = ("float32", "bfloat16", "float16")


class LocalBackend:
    """A causal model from the Hugging Face hub or a folder, run in this process.

    `device` is a torch device; by default CUDA, else MPS, else the CPU. `dtype` is "float32",
    "bfloat16" or "float16". By default a CPU computes in float32 and a GPU in the precision of
    the weights. The weights load at the first request, and equal back ends share them.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, *, device: str | None = None, dtype: str | None = None
    ) -> None:
        self._model = os.fspath(model)
        self._device = None if device is None else str(device)
        self._dtype = None if dtype is None else str(dtype).removeprefix("torch.")
        if self._dtype not in (None, *_DTYPES):
            raise InputError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}.")
        self._checkpoint: Checkpoint | None = None
        self._workers: dict[int, Worker] = {}  # by process, since a fork loses the thread
        self._expected = 0

    async def profile(self) -> Profile:
        """Describe the model without importing torch or loading weights."""
        checkpoint = await self._locate()
        precision = self._dtype or f"default precision on {self._device or _hardware()}"
        return Profile(
            name=f"local:{self._model}",
            identity=f"{checkpoint.source}@{checkpoint.revision}, {precision}",
            context=checkpoint.context,
            prefill=True,
            exact=True,
            embedded=True,
            warmups=0,
            concurrency=256,
            price=Price(0, 0),
        )

    async def complete(self, request: Request) -> Reply:
        """Give every label's exact probability or, for a request without labels, write text."""
        checkpoint, process = await self._locate(), os.getpid()
        if process not in self._workers:
            self._workers[process] = _worker(checkpoint, self._device, self._dtype, process)
        expected, self._expected = self._expected, 0
        return await asyncio.wrap_future(self._workers[process].submit(request, expected))

    def forecast(self, tokens: int) -> None:
        """Announce a job of about this many distinct tokens. It returns at once.

        If that is long work for this CPU, the next request logs a warning with the time it will
        take. A job that the cache answers sends no request, and so stays silent.
        """
        self._expected = tokens

    async def _locate(self) -> Checkpoint:
        if self._checkpoint is None:
            self._checkpoint = await asyncio.to_thread(locate, self._model)
        return self._checkpoint


@functools.lru_cache(maxsize=2)
def _worker(checkpoint: Checkpoint, device: str | None, dtype: str | None, _process: int) -> Worker:
    return Worker(checkpoint, device, dtype)


@functools.cache
def _hardware() -> str:
    """What decides the default device, as far as that can be seen without torch."""
    gpu = shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    return f"{platform.system()} {platform.machine()}{' with CUDA' if gpu else ''}"
