"""Opening the .t7 file that a command is given."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from torch7rs import _engine

_MAX_TRAILING_SPACE = 64


class Source(NamedTuple):
    values: list[Any]
    unread_bytes: int


def is_caffe(path: str) -> bool:
    return path.lower().endswith(".caffemodel")


def open_t7(path: str, lists: bool = True, further_values: bool = False) -> Source:
    """The file's first value, mapped so that its size does not matter, and how much of the file follows it.

    With `further_values` the rest is read too, provided that all of it is values.
    """
    if is_caffe(path):
        from torch7rs._cli.caffe import read_caffe

        return Source([read_caffe(path)], 0)
    with _on_disk(path) as place, _engine.open_source(place, os.path.isfile(place)) as file:
        try:
            first = _engine.load(file, None, True, lists)
        except _engine.FormatError as error:
            raise _engine.FormatError(str(error) if path in str(error) else f"{path}: {error}") from None
        if not os.path.isfile(place) or (start := file.position()) >= (end := _end_of_content(place)):
            return Source([first], 0)
        if further_values:
            with suppress(_engine.FormatError, EOFError):
                return Source([first, *_values_up_to(file, end)], 0)
            with suppress(_engine.FormatError, EOFError):  # A first value without longs did not tell their width.
                return Source([_engine.load(file.seek(0), "b32", True, lists), *_values_up_to(file, end)], 0)
        return Source([first], os.path.getsize(place) - start)


@contextmanager
def _on_disk(path: str) -> Iterator[str]:
    """`path`, or for a pipe a temporary copy, which can be mapped and has a size."""
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        yield path
        return
    import shutil
    import tempfile

    with open(path, "rb") as pipe, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield copy.name


def _end_of_content(path: str) -> int:
    """The file's size without the white space that an editor may have added."""
    with open(path, "rb") as file:
        start = file.seek(max(os.path.getsize(path) - _MAX_TRAILING_SPACE, 0))
        return start + len(file.read().rstrip())


def _values_up_to(file: _engine.File, end: int) -> Iterator[Any]:
    while file.position() < end:
        yield file.readObject()
