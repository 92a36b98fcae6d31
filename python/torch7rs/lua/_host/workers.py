"""The threads of Lua's `threads` package. Each runs a Lua state of its own, and Lua runs without the GIL."""

from __future__ import annotations

import atexit
import sys
import threading
import time
import weakref
from collections.abc import Iterable

from ..._engine import Context, LuaError
from .._bridge import Bridge, Opaque

__all__ = ["is_running", "start", "stop"]

# Seconds. A thread that is stopped ends at once, unless it is inside a tensor operation or a system call.
_PATIENCE = 1.0
_RETRY = 0.05


class Worker(threading.Thread):
    """A daemon, so that nothing it does can keep the program from ending."""

    def __init__(self, arguments: tuple[object, ...]) -> None:
        super().__init__(name="Lua worker", daemon=True)
        self.bridge, self.context, self.arguments = Bridge(), Context.separate(), arguments
        self.is_stopped = False
        self.failure: str | None = None

    def run(self) -> None:
        try:
            self.context.run(self._work)
        except (LuaError, SystemExit) as error:
            if not self.is_stopped:
                self.failure = str(error)
                print(f"torch7rs: a thread failed: {error}", file=sys.stderr)

    def _work(self) -> None:
        try:
            self.bridge.ask("require", "threads._worker")(*self.arguments)
        finally:
            self.bridge.state.close()


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
_starting = threading.Lock()


def start(*arguments: object) -> Opaque:
    """A new thread, which calls the module `threads._worker` with the arguments."""
    worker = Worker(arguments)
    worker.start()
    with _starting:
        _workers.add(worker)
    return Opaque(worker)


def is_running(worker: Worker, seconds: float) -> tuple[bool, str | None]:
    """After waiting that long for its end. The second result is the error that ended it."""
    worker.join(seconds)
    return worker.is_alive(), worker.failure


def stop(*workers: Worker) -> None:
    """Interrupt whatever the threads are doing. One that does not respond is left behind."""
    deadline = time.monotonic() + _PATIENCE
    while (running := _alive(workers)) and time.monotonic() < deadline:
        for worker in running:  # Again each time: LuaJIT may lose a hook that another thread sets.
            worker.is_stopped = True
            worker.bridge.state.stop()
        running[0].join(_RETRY)


def _alive(workers: Iterable[Worker]) -> list[Worker]:
    return [worker for worker in workers if worker.is_alive()]


@atexit.register
def _stop_all() -> None:
    with _starting:
        workers = list(_workers)
    stop(*workers)
