"""One library's process: prepares a row's jobs, reports their results and measures them when asked."""

from __future__ import annotations

import ctypes
import gc
import importlib
import os
import re
import sys
import time
import timeit
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from .checks import Digest, digest
from .inputs import Array, draw
from .rows import NCNN, NUMPY, ONNX_RUNTIME, OPENVINO, OURS, PYTORCH, TORCH7, TORCHFILE, Job, Row

MODULES = {OURS: ("t7", "torch7rs"), NUMPY: ("np", "numpy"), PYTORCH: ("torch", "torch"), TORCHFILE: ("torchfile",) * 2}
MODULES |= {ONNX_RUNTIME: ("onnxruntime",) * 2, OPENVINO: ("openvino",) * 2, NCNN: ("ncnn",) * 2}
MODULES[TORCH7] = ("torch7", "harness.torch7")
SHORTEST_BATCH = 0.002  # seconds: quick calls are timed in batches, so that the clock's own cost vanishes
GROWTH_STEPS = 1000


def cpu_time() -> float:
    """From each thread's own clock. The process's lags by up to a scheduler tick for a running thread."""
    thread_clock = 0b110  # Linux numbers such a clock by these bits below the complement of the thread's id.
    return sum(time.clock_gettime(~int(thread) << 3 | thread_clock) for thread in os.listdir("/proc/self/task"))


class Library:
    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self.alias, module = MODULES[name]
        self.module: Any = importlib.import_module(module)
        if name == OURS:
            self.module.setnumthreads(threads)
        elif name == PYTORCH:
            self.module.set_num_threads(threads)

    def version(self) -> str:
        version = str(getattr(self.module, "__version__", ""))
        return f"{version} ({self.module.simd_level()})" if self.name == OURS else version

    def adopt(self, array: Array) -> Any:
        """A copy in memory that the library allocated itself."""
        if self.name == OURS:
            array = array.view(np.uint8) if array.dtype == bool else array
            return self.module.tensor(array, dtype=array.dtype)
        return self.module.tensor(array) if self.name == PYTORCH else array.copy()

    def export(self, value: Any) -> Array:
        return np.asarray(value.detach() if hasattr(value, "detach") else value)

    def release_memory(self) -> None:
        gc.collect()
        if self.name == OURS:
            self.module.empty_cache()
        ctypes.CDLL(None).malloc_trim(0)


class Contender:
    """A job with its inputs in place."""

    def __init__(self, library: Library, row: Row, job: Job) -> None:
        self.library, self.row, self.job = library, row, job
        self.names: dict[str, Any] = {"np": np, library.alias: library.module}
        for seed, (name, spec) in enumerate(row.inputs.items()):
            self.names[name] = library.adopt(draw(spec, seed))
        exec(job.setup, self.names)
        self.timers = [timeit.Timer(source, gc.enable, globals=self.names) for source in job.spellings]
        self.batches = [1] * len(self.timers)

    def results(self) -> list[Digest]:
        return [self._result(source) for source in self.job.spellings]

    def _result(self, source: str) -> Digest:
        found: dict[str, Any] = {}
        exec(f"_ = {source}", self.names, found)
        return digest(self.library.export(eval(self.job.result, self.names | found)), self.row)

    def time(self, turn: float) -> float:
        """Seconds for a call, in the best batch of the best spelling."""
        best = float("inf")
        for index, timer in enumerate(self.timers):
            end = time.perf_counter() + turn
            while True:
                seconds = timer.timeit(self.batches[index])
                if seconds < SHORTEST_BATCH:
                    self.batches[index] *= 2
                    continue
                best = min(best, seconds / self.batches[index])
                if time.perf_counter() >= end:
                    break
        return best / self.row.per

    def idle(self) -> float:
        """Seconds of CPU used in the half second after a call."""
        self.timers[0].timeit(1)
        start = cpu_time()
        time.sleep(0.5)
        return cpu_time() - start

    def peak(self) -> int:
        """Bytes by which a call raises resident memory at its highest."""
        return self._peak_and_result()[0]

    def scratch(self) -> int:
        """The peak, less the result."""
        peak, result = self._peak_and_result()
        return max(0, peak - self.library.export(result).nbytes)

    def growth(self) -> int:
        """Bytes by which resident memory rises over many calls, once warm."""
        self.timers[0].timeit(GROWTH_STEPS // 10)
        before = _resident("VmRSS")
        self.timers[0].timeit(GROWTH_STEPS)
        return max(0, _resident("VmRSS") - before)

    def reported(self) -> int:
        """Bytes that the job has measured by itself."""
        return int(eval(self.job.spellings[0], self.names))

    def _peak_and_result(self) -> tuple[int, Any]:
        self.library.release_memory()
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = _resident("VmRSS")
        result = eval(self.job.spellings[0], self.names)
        return max(0, _resident("VmHWM") - before), result


def _resident(field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


class Server:
    """The requests that a worker answers."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.contenders: dict[str, Contender] = {}

    def version(self) -> str:
        return self.library.version()

    def prepare(self, column: str, row: Row, job: Job) -> list[Digest]:
        self.contenders[column] = Contender(self.library, row, job)
        return self.contenders[column].results()

    def measure(self, column: str, turn: float) -> float:
        contender = self.contenders[column]
        meter = contender.row.meter
        return contender.time(turn) if meter == "time" else float(getattr(contender, meter)())

    def clear(self) -> None:
        for contender in self.contenders.values():
            contender.names.clear()  # the timers' functions refer back to it
        self.contenders.clear()


def serve(connection: Connection, server: Server) -> None:
    while True:
        try:
            request, arguments = connection.recv()
        except EOFError:
            return
        answer: Callable[..., object] = getattr(server, request)
        try:
            connection.send((answer(*arguments), None))
        except Exception as error:
            connection.send((None, "".join(traceback.format_exception_only(error)).strip()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), Server(Library(sys.argv[2], int(os.environ["OMP_NUM_THREADS"]))))
