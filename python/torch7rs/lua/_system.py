"""What Lua's `sys`, `paths` and `torch.Timer` ask of the operating system."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import wraps
from time import sleep
from time import time as clock

from .._timer import Timer

__all__ = [
    "absolute",
    "call_timer",
    "clock",
    "is_directory",
    "is_file",
    "is_running",
    "list_directory",
    "make_directories",
    "new_timer",
    "prefix",
    "remove_all",
    "remove_directory",
    "sleep",
    "temporary_file",
    "uname",
    "which",
]

prefix = sys.prefix
new_timer = Timer
is_file, is_directory = os.path.isfile, os.path.isdir
which = shutil.which

Outcome = bool | tuple[None, str]


def call_timer(timer: Timer, method: str) -> object:
    return getattr(timer, method)()


def is_running(timer: Timer) -> bool:
    return timer._started is not None


def absolute(*parts: str) -> str:
    return os.path.abspath(os.path.join("", *parts))


def list_directory(path: str) -> list[str] | None:
    try:
        return [".", "..", *sorted(os.listdir(path))]
    except OSError:
        return None


def uname() -> tuple[str, str, str]:
    import platform

    return platform.system(), platform.release(), platform.machine()


def temporary_file() -> str:
    descriptor, path = tempfile.mkstemp(prefix="lua_")
    os.close(descriptor)
    return path


def _reporting(action: Callable[[str], None]) -> Callable[[str], Outcome]:
    """Answer as Lua's file functions do: true, or nil and a message."""

    @wraps(action)
    def attempt(path: str) -> Outcome:
        try:
            action(path)
        except OSError as error:
            return None, f"{error.filename or path}: {error.strerror or error}"
        return True

    return attempt


remove_directory = _reporting(os.rmdir)


@_reporting
def make_directories(path: str) -> None:
    os.makedirs(path, exist_ok=True)


@_reporting
def remove_all(path: str) -> None:
    """A symbolic link is removed, never followed."""
    path = path.rstrip(os.sep) or path
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)
