"""Showing on standard error that long work is going on."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from torch7rs._text import printable

LONG_WORK_BYTES = 64 << 20


@contextmanager
def progress(action: str, size: int, growing_file: str | None = None) -> Iterator[None]:
    """While the block works on `size` bytes: a live line on a terminal, one plain line elsewhere, nothing if small."""
    if size < LONG_WORK_BYTES:
        yield
        return
    label = f"{printable(action)} ({size / 1e6:,.0f} MB)"
    if not sys.stderr.isatty():
        print(label, file=sys.stderr, flush=True)
        yield
        return

    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    bar = Progress(TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(), console=console)
    task = bar.add_task(label, total=size if growing_file else None)

    def refreshed() -> RenderableType:
        if growing_file:
            with suppress(OSError):
                bar.update(task, completed=os.path.getsize(growing_file))
        return bar

    with Live(get_renderable=refreshed, console=console, transient=True):
        yield


@contextmanager
def tracked(paths: Sequence[str], action: str) -> Iterator[Iterable[str]]:
    """The paths, with a bar on a terminal that counts those done."""
    if not sys.stderr.isatty():
        yield paths
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = action, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True, soft_wrap=True)
    # Results go above the bar if they are for the terminal too, and must not leave a pipe or a file for it.
    shares_terminal = sys.stdout is not None and sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=shares_terminal) as bar:
        yield bar.track(paths)
