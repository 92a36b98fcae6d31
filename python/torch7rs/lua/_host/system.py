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
    "link",
    "list_directory",
    "lock",
    "make_directories",
    "make_directory",
    "new_timer",
    "prefix",
    "registry_value",
    "remove_all",
    "remove_directory",
    "remove_temporary_files",
    "scripts_folder",
    "temporary_name",
    "touch",
    "uname",
    "which",
]

prefix = sys.prefix
new_timer = Timer
is_directory = os.path.isdir
which = shutil.which

Failure = tuple[None, str]
Outcome = bool | Failure

_PLAIN_ATTRIBUTES = ("blksize", "blocks", "dev", "gid", "ino", "nlink", "rdev", "size", "uid")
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
    """With forward slashes on Windows too, as in Torch7: scripts match on them."""
    return os.path.abspath(os.path.join("", *parts)).replace(os.sep, "/")


def is_file(path: str) -> bool:
    """As in Torch7, so is a device or a pipe."""
    return os.path.exists(path) and not os.path.isdir(path)


def scripts_folder() -> str:
    import sysconfig

    return sysconfig.get_path("scripts")


def registry_value(root: str, key: str, name: str) -> object:
    if sys.platform != "win32":
        raise OSError("only Windows has a registry")
    import winreg

    with winreg.OpenKey(getattr(winreg, root), key) as opened:
        return winreg.QueryValueEx(opened, name)[0]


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
        **{name: getattr(found, f"st_{name}", 0) for name in _PLAIN_ATTRIBUTES},
        "mode": _FILE_KINDS.get(stat.S_IFMT(found.st_mode), "other"),
        "permissions": stat.filemode(found.st_mode)[1:],
        "access": int(found.st_atime),
        "modification": int(found.st_mtime),
        "change": int(found.st_ctime),
    }


def _reporting(action: Callable[..., None]) -> Callable[..., Outcome]:
    """Answer as Lua's file functions do: true, or nil and a message."""

    @wraps(action)
    def attempt(path: str, *args: object) -> Outcome:
        try:
            action(path, *args)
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
    path = path.rstrip("/" + os.sep) or path
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


@_reporting
def link(old: str, new: str, symbolic: bool) -> None:
    (os.symlink if symbolic else os.link)(old, new)


@_reporting
def touch(path: str, accessed: float | None = None, modified: float = 0) -> None:
    os.utime(path, None if accessed is None else (accessed, modified))


@_reporting
def lock(descriptor: int, mode: str, start: int, length: int) -> None:
    """Without waiting, take a shared ("r") or an exclusive ("w") lock on part of a file, or give it up ("u")."""
    if sys.platform == "win32":
        raise OSError("files cannot be locked on Windows")
    import fcntl

    operations = {"r": fcntl.LOCK_SH | fcntl.LOCK_NB, "w": fcntl.LOCK_EX | fcntl.LOCK_NB, "u": fcntl.LOCK_UN}
    if mode not in operations:
        raise ValueError(f"the mode of a lock is 'r' or 'w', not {mode!r}")
    fcntl.lockf(descriptor, operations[mode], length, start)
