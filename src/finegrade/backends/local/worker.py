"""The thread that owns an engine, so that no event loop ever waits on the model."""

import atexit
import contextlib
import queue
import threading
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from finegrade.backends.local.checkpoint import Checkpoint
from finegrade.backends.protocol import Reply, Request
from finegrade.errors import needs_extra
from finegrade.spinning import sleeping_threads

if TYPE_CHECKING:
    from finegrade.backends.local.engine import Engine

_GATHER_SECONDS = 0.003  # requests sent together arrive within this of each other
_IDLE_SECONDS = 5.0
_EXIT_SECONDS = 10.0


@dataclass(frozen=True)
class Order:
    """A request, and where its reply goes."""

    request: Request
    expected: int  # tokens that the caller announced for its whole job
    future: Future[Reply] = field(default_factory=Future)

    def settle(self, outcome: Reply | Exception) -> None:
        with contextlib.suppress(InvalidStateError):  # the caller may cancel at any moment
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Worker:
    """Takes requests from any thread. Its own thread runs only while there is work."""

    def __init__(self, checkpoint: Checkpoint, device: str | None, dtype: str | None) -> None:
        self._settings = (checkpoint, device, dtype)
        self._inbox: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._exiting = threading.Event()
        self._thread: threading.Thread | None = None
        self._engine: Engine | None = None

    def submit(self, request: Request, expected: int) -> Future[Reply]:
        """Queue a request. Cancelling the future drops what is left of its work."""
        order = Order(request, expected)
        with self._lock:
            self._inbox.put(order)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._serve, name="finegrade-engine", daemon=True
                )
                atexit.register(self._exit)
                self._thread.start()
        return order.future

    def _serve(self) -> None:
        while not self._exiting.is_set():
            busy = self._engine is not None and self._engine.busy
            orders = self._collect(0 if busy else _IDLE_SECONDS)
            if orders or busy:
                self._work(orders)
                continue
            with self._lock:
                if self._inbox.empty():
                    self._thread = None
                    atexit.unregister(self._exit)
                    return

    def _collect(self, patience: float) -> list[Order]:
        orders: list[Order] = []
        with contextlib.suppress(queue.Empty):
            while order := self._inbox.get(timeout=_GATHER_SECONDS if orders else patience):
                orders.append(order)
        return orders

    def _work(self, orders: list[Order]) -> None:
        if self._engine is None:
            try:
                with needs_extra("local", "The embedded engine"), sleeping_threads():
                    from finegrade.backends.local.engine import Engine
                self._engine = Engine(*self._settings, self._exiting)
            except Exception as error:
                for order in orders + self._collect(0):
                    order.settle(error)
                return
            orders = orders + self._collect(0)
        self._engine.step(orders)

    def _exit(self) -> None:
        """Leave torch before the interpreter ends: a thread killed inside it aborts the process."""
        self._exiting.set()
        self._inbox.put(None)
        if thread := self._thread:
            thread.join(_EXIT_SECONDS)
