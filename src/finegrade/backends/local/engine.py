"""The queue of jobs, ordered so that those with a common prefix run together."""

import threading
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from finegrade.backends.local.chat import Chat
from finegrade.backends.local.checkpoint import Checkpoint
from finegrade.backends.local.forecast import Forecast
from finegrade.backends.local.labels import LabelReader
from finegrade.backends.local.loading import load
from finegrade.backends.local.query import Progress, Query, Steps
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.local.worker import Order
from finegrade.backends.local.writing import Writer
from finegrade.errors import ContextError, RequestError, VerifierError
from finegrade.usage import Usage

_KINSHIP = 16  # tokens; tasks that only start with the same words must not jump the queue


@dataclass(eq=False)
class _Job:
    order: Order
    steps: Steps
    query: Query
    prompt: NDArray[np.int64]
    room: int  # tokens that it may write
    distinct: int = 0  # prompt tokens that were neither stored nor queued when it arrived
    computed: int = 0


class Engine:
    """A loaded model and the jobs that wait for it. One thread uses it."""

    def __init__(
        self, checkpoint: Checkpoint, device: str | None, dtype: str | None, stop: threading.Event
    ) -> None:
        loaded = load(checkpoint, device, dtype, stop)
        vocabulary = Vocabulary(loaded.tokenizer)
        self._runner = loaded.runner
        self._context = checkpoint.context
        self._chat = Chat(vocabulary, loaded.vision)
        self._reader = LabelReader(vocabulary)
        self._writer = Writer(vocabulary, loaded.model.generation_config.eos_token_id)
        self._forecast = Forecast(loaded.model)
        self._jobs: list[_Job] = []

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @torch.inference_mode()
    def step(self, orders: list[Order]) -> None:
        """Take in new orders, run one forward pass, and answer the jobs that it finishes."""
        for order in orders:
            try:
                if not order.future.cancelled():
                    self._enqueue(self._start(order))
            except Exception as error:
                order.settle(_explained(error))
        self._jobs = [job for job in self._jobs if not job.order.future.done()]
        if not self._jobs:
            return
        if orders:
            queued = sum(job.distinct for job in self._jobs)
            room = max(job.room for job in self._jobs)
            self._forecast.warn(max(queued, *(order.expected for order in orders)), room)
        try:
            advances = self._runner.advance([job.query for job in self._jobs])
        except Exception as error:
            self._jobs[0].order.settle(_explained(error))  # the others get another pass
        else:
            for job, progress in zip(self._jobs, advances, strict=False):
                self._resume(job, progress)
        self._jobs = [job for job in self._jobs if not job.order.future.done()]

    def _start(self, order: Order) -> _Job:
        request = order.request
        prompt = self._chat.encode(request)
        length, room = len(prompt.tokens), 0
        if request.labels:
            steps = self._reader.read(prompt, request)
        else:
            free = request.max_tokens if self._context is None else self._context - length
            room = min(free, request.max_tokens)
            steps = self._writer.write(prompt, request, room)
        query = next(steps)
        used = max(length + 1, len(query.prompt.tokens) + max(map(len, query.branches)))
        if self._context is not None and used > self._context:
            raise ContextError(
                f"The prompt needs {used} tokens, and the model's context holds {self._context}.",
                limit=self._context,
                used=used,
            )
        return _Job(order, steps, query, np.array(prompt.tokens), room)

    def _enqueue(self, job: _Job) -> None:
        """Place a job behind its nearest relative, or first if the store holds more of it.

        The queue is then a depth-first walk of the prompts' tree, so a prefix is done with
        before it is evicted, and unrelated jobs keep their order of arrival.
        """
        kin = [(_shared(job.prompt, other.prompt), i + 1) for i, other in enumerate(self._jobs)]
        shared, place = max(kin, default=(0, 0))
        stored = self._runner.stored(job.query.prompt.tokens)
        job.distinct = len(job.prompt) - max(shared, stored)
        if stored >= shared + _KINSHIP:
            place = 0
        elif kin and shared < min(kin)[0] + _KINSHIP:
            place = len(kin)
        self._jobs.insert(place, job)

    def _resume(self, job: _Job, progress: Progress) -> None:
        job.computed += sum(position < len(job.prompt) for position in progress.computed)
        if progress.logprobs is None:
            return
        try:
            if progress.logprobs.isnan().any():
                raise RequestError("The model's output is not a number. Try dtype='float32'.")
            job.query = job.steps.send(progress.logprobs)
        except StopIteration as end:
            reply, length = end.value, len(job.prompt)
            usage = Usage(input_tokens=length, cached_input_tokens=max(0, length - job.computed))
            job.order.settle(replace(reply, usage=reply.usage + usage))
        except Exception as error:
            job.order.settle(_explained(error))


def _shared(a: NDArray[np.int64], b: NDArray[np.int64]) -> int:
    length = min(len(a), len(b))
    differs = a[:length] != b[:length]
    return int(differs.argmax()) if differs.any() else length


def _explained(error: Exception) -> VerifierError:
    if isinstance(error, VerifierError):
        return error
    failure = RequestError(f"The embedded model failed: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure
