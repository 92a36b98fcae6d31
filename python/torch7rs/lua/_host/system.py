"""What Lua's `sys`, `paths`, `lfs` and `torch.Timer` ask of the operating system."""

from __future__ import annotations

import atexit
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from time import time as clock

from ..._utils.timer import Timer

__all__ = [
    "absolute",
    "attributes",
    "call_timer",
    "change_directory",
    "clock",
    "is_directory",
    "is_file",
    "is_running",
    "list_directory",
    "make_directories",
    "make_directory",
    "new_timer",
    "prefix",
    "remove_all",
    "remove_directory",
    "remove_temporary_files",
    "temporary_name",
    "uname",
    "which",
]

prefix = sys.prefix
new_timer = Timer
is_file, is_directory = os.path.isfile, os.path.isdir
which = shutil.which

Failure = tuple[None, str]
Outcome = bool | Failure

_FILE_KINDS = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
    stat.S_IFSOCK: "socket",
    stat.S_IFIFO: "named pipe",
    stat.S_IFCHR: "char device",
    stat.S_IFBLK: "block device",
}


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


_temporary_names: list[str] = []


def temporary_name() -> str:
    """A path that nobody can guess, with nothing there yet. A file of that name is removed at exit."""
    path = os.path.join(tempfile.gettempdir(), f"lua_{os.urandom(12).hex()}")
    _temporary_names.append(path)
    return path


@atexit.register
def remove_temporary_files() -> None:
    for path in _temporary_names:
        with suppress(OSError):
            os.remove(path)


def _failure(error: OSError, path: str) -> Failure:
    return None, f"{error.filename or path}: {error.strerror or error}"


def attributes(path: str, follow_links: bool) -> dict[str, int | str] | Failure:
    try:
        found = os.stat(path, follow_symlinks=follow_links)
    except OSError as error:
        return _failure(error, path)
    return {
        **{name: getattr(found, f"st_{name}") for name in ("dev", "gid", "ino", "nlink", "size", "uid")},
        "mode": _FILE_KINDS.get(stat.S_IFMT(found.st_mode), "other"),
        "permissions": stat.filemode(found.st_mode)[1:],
        "access": int(found.st_atime),
        "modification": int(found.st_mtime),
        "change": int(found.st_ctime),
    }


def _reporting(action: Callable[[str], None]) -> Callable[[str], Outcome]:
    """Answer as Lua's file functions do: true, or nil and a message."""

    @wraps(action)
    def attempt(path: str) -> Outcome:
        try:
            action(path)
        except OSError as error:
            return _failure(error, path)
        return True

    return attempt


change_directory = _reporting(os.chdir)
make_directory = _reporting(os.mkdir)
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
