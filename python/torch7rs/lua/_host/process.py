"""What the `torch` package asks of the operating system."""

from __future__ import annotations

from os import getenv, isatty
from typing import NoReturn

from ..._serial.atomic import atomic_path
from .._bridge import Opaque

__all__ = ["begin_saving", "finish_saving", "getenv", "isatty", "leave"]


def begin_saving(path: str) -> tuple[Opaque, str]:
    """A pending save, and the temporary path to write."""
    pending = atomic_path(path)
    return Opaque(pending), pending.__enter__()


def finish_saving(pending: atomic_path, succeeded: bool) -> None:
    pending.__exit__(None, None if succeeded else RuntimeError(), None)


def leave(status: int) -> NoReturn:
    raise SystemExit(status)
