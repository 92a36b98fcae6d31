"""Opening the .t7 file that a command is given."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from torch7rs import _engine

_WHITE_SPACE_PROBE = 64


class Source(NamedTuple):
    value: Any
    unread_bytes: int


def open_t7(path: str, lists: bool = True) -> Source:
    """The file's first value, mapped so that its size does not matter, and how much of the file follows it."""
    is_regular = os.path.isfile(path)
    with _engine.open_source(path, is_regular) as file:
        try:
            value = _engine.load(file, None, True, lists)
        except _engine.FormatError as error:
            raise _engine.FormatError(str(error) if path in str(error) else f"{path}: {error}") from None
        if not is_regular:
            return Source(value, 0)
        end = file.position()
    with open(path, "rb") as rest:
        rest.seek(end)
        return Source(value, os.path.getsize(path) - end if rest.read(_WHITE_SPACE_PROBE).strip() else 0)


def counted(number: int, noun: str) -> str:
    """Such as "1 entry" or "1,200 entries"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"
