"""Torch7's stopwatch."""

from __future__ import annotations

import os
import time

from .._serial.objects import Table

_CLOCKS = ("real", "user", "sys")


def _read_clocks() -> list[float]:
    cpu = os.times()
    return [time.perf_counter(), cpu.user, cpu.system]


class Timer:
    """Counts wall-clock and CPU seconds from the moment it is made."""

    __module__ = "torch7rs"

    def __init__(self) -> None:
        self._counted = [0.0] * len(_CLOCKS)
        self._started: list[float] | None = _read_clocks()

    def _elapsed(self) -> list[float]:
        if self._started is None:
            return self._counted
        readings = zip(self._counted, self._started, _read_clocks(), strict=True)
        return [counted + (now - started) for counted, started, now in readings]

    def time(self) -> Table:
        """The seconds counted so far: `real` (wall clock), and `user` and `sys` (CPU, summed over all threads)."""
        return Table(zip(_CLOCKS, self._elapsed(), strict=True))

    def stop(self) -> Timer:
        """Stop counting, and keep the count."""
        self._counted, self._started = self._elapsed(), None
        return self

    def resume(self) -> Timer:
        """Go on counting after `stop`."""
        if self._started is None:
            self._started = _read_clocks()
        return self

    def reset(self) -> Timer:
        """Set the count to 0. A stopped timer stays stopped."""
        self._counted = [0.0] * len(_CLOCKS)
        if self._started is not None:
            self._started = _read_clocks()
        return self

    def __repr__(self) -> str:
        state = "stopped" if self._started is None else "running"
        return f"<torch.Timer, {state}: {self._elapsed()[0]:.6f} s>"


def tic() -> float:
    """The time in seconds since the epoch, to pass to `toc`."""
    return time.time()


def toc(start: float) -> float:
    """The seconds since `tic` returned `start`."""
    return time.time() - start
