"""Making a command's failures clean, and having them name their file."""

from __future__ import annotations

import errno
import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from torch7rs._text import printable

_T = TypeVar("_T")

_HEADROOM = 8 << 20
_ITEMS_APART = 1024


def complain(problem: str | Exception, program: str = "torch7rs") -> None:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}"
    print(f"{program}: error: {printable(str(problem) or 'out of memory', 2000)}", file=sys.stderr)


def note(text: str) -> None:
    print(f"note: {printable(text, 1000)}", file=sys.stderr)


@contextmanager
def blaming(path: str, mapped: str | None = None) -> Iterator[None]:
    """Errors that name no file get `path`. `mapped` is a file from which the block reads in place."""
    try:
        yield
    except MemoryError as error:
        raise OSError(errno.ENOMEM, str(error) or "out of memory", path) from None
    except OSError as error:
        if error.errno == errno.EFAULT and mapped:
            raise OSError(error.errno, "the file was cut short while it was being read", mapped) from None
        if error.filename is None:
            raise OSError(error.errno, error.strerror or str(error).removeprefix(f"{path}: "), path) from None
        raise


def with_headroom(items: Iterable[_T]) -> Iterator[_T]:
    """The items, while there is memory to spare: the engine's small allocations end the process if they fail."""
    for count, item in enumerate(items, 1):
        if count % _ITEMS_APART == 0:
            try:
                mmap.mmap(-1, _HEADROOM).close()
            except OSError:
                raise MemoryError from None
        yield item


def show(*lines: str) -> None:
    """Write lines to standard output, or fail at once."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed", "standard output")
    try:
        print(*lines, sep="\n", flush=True)
    except OSError as error:
        with suppress(OSError):  # Or the flush at exit would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # Its word for a pipe whose reader has left.
            error.errno = errno.EPIPE
        raise OSError(error.errno, error.strerror, "standard output") from None
