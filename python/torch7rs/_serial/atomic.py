"""Replacing a file so that it is whole at every moment."""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress

# Syncing more than this can take long enough for a user to press Ctrl-C.
_QUICK_SYNC_BYTES = 16 << 20


def _is_descriptor(path: str) -> bool:
    """Whether the path leads through /dev/fd or /proc/PID/fd, as /dev/stdout does."""
    while True:
        folder = os.path.realpath(os.path.dirname(path))
        if folder == "/dev/fd" or (folder.startswith("/proc/") and folder.endswith("/fd")):
            return True
        if not os.path.islink(path):
            return False
        path = os.path.join(folder, os.readlink(path))


def _sync(path: str, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_file(path: str) -> None:
    """No signal ends an `fsync`, so a long one is left to a thread."""
    if os.path.getsize(path) <= _QUICK_SYNC_BYTES:
        return _sync(path, os.O_RDWR)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        synced = pool.submit(_sync, path, os.O_RDWR)
    except RuntimeError:  # No thread can be started: memory is short, or Python is exiting.
        return _sync(path, os.O_RDWR)
    pool.shutdown(wait=False)
    return synced.result()


def _copy_metadata(source: str, old: os.stat_result, target: str) -> None:
    """As much as the file system and the user's rights allow. Failing that, the target stays private."""
    if hasattr(os, "chown"):
        with suppress(OSError):  # Members of the group may keep it; only root may keep another owner.
            os.chown(target, -1, old.st_gid)
            os.chown(target, old.st_uid, -1)
    if sys.platform == "linux":
        with suppress(OSError):  # An access list that the folder handed down.
            os.removexattr(target, "system.posix_acl_access")
        with suppress(OSError):
            for name in os.listxattr(source):
                with suppress(OSError):
                    os.setxattr(target, name, os.getxattr(source, name))
    with suppress(OSError):
        os.chmod(target, stat.S_IMODE(old.st_mode))


def _replace(source: str, target: str) -> None:
    """Windows cannot replace a file that is mapped or open, but can move it aside if its readers allow, as ours do."""
    if sys.platform != "win32":
        return os.replace(source, target)
    try:
        os.replace(source, target)
    except PermissionError:
        os.rename(target, aside := source.removesuffix("tmp") + "old")
        try:
            os.rename(source, target)
        except BaseException:
            os.rename(aside, target)
            raise
        with suppress(OSError):  # It goes when its last reader does.
            os.close(os.open(aside, os.O_RDONLY | os.O_TEMPORARY))


class atomic_path:
    """Context manager: a temporary path that replaces `path` when the block ends, or is removed if it raises.

    Symbolic links are followed, and permissions kept, with extended attributes on Linux. A device, a pipe or an open
    descriptor cannot be replaced, and is given as it is.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fsdecode(path)
        self._temporary: str | None = None

    def __enter__(self) -> str:
        try:
            self._old: os.stat_result | None = os.stat(self._path)
        except FileNotFoundError:
            if not os.path.basename(self._path):
                raise
            self._old = None
        if self._old is not None:
            if stat.S_ISDIR(self._old.st_mode):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self._path)
            if not stat.S_ISREG(self._old.st_mode) or _is_descriptor(self._path):
                return self._path
            if not os.access(self._path, os.W_OK):  # Renaming would get around the protection.
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self._path)
        self._target = os.path.realpath(self._path)
        folder, name = os.path.split(self._target)
        temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
        try:
            os.close(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if self._old else 0o666))
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._path) from None
        self._temporary = temporary
        return temporary

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._temporary is None:
            return
        try:
            if error is None:
                self._commit(self._temporary)
            elif isinstance(error, OSError) and error.filename == self._temporary:
                error.filename = self._path
        except OSError as failure:
            raise OSError(failure.errno, failure.strerror, self._path) from None
        finally:
            if os.path.lexists(self._temporary):
                os.unlink(self._temporary)

    def _commit(self, temporary: str) -> None:
        if self._old is None:
            return os.replace(temporary, self._target)
        # Only here is there something to lose, should the power fail before the new bytes reach the disk.
        _sync_file(temporary)
        _copy_metadata(self._target, self._old, temporary)
        _replace(temporary, self._target)
        with suppress(OSError):  # Windows and some file systems cannot sync a folder.
            _sync(os.path.dirname(self._target), os.O_RDONLY)
