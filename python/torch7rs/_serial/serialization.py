"""Loading and saving .t7 files."""

from __future__ import annotations

import io
import os
import stat

from .. import _engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, Protocol

    from typing_extensions import Buffer

    class _Readable(Protocol):
        def read(self, size: int, /) -> bytes: ...

    class _Writable(Protocol):
        def write(self, data: bytes, /) -> object: ...

    _Path = str | os.PathLike[str]
    _Mode = Literal["binary", "ascii"]
    _ReadMode = Literal["binary", "ascii", "b32", "b64"]


class atomic_path:
    """Context manager: a temporary path that replaces `path` when the block ends, or is removed if it raises.

    Symbolic links are followed and permissions kept. A device or a pipe cannot be replaced, and is given as it is.
    """

    def __init__(self, path: _Path) -> None:
        self._path = os.fsdecode(path)
        self._temporary: str | None = None

    def __enter__(self) -> str:
        import errno

        try:
            self._old: os.stat_result | None = os.stat(self._path)
        except FileNotFoundError:
            if not os.path.basename(self._path):
                raise
            self._old = None
        if self._old is not None:
            if stat.S_ISDIR(self._old.st_mode):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self._path)
            if not stat.S_ISREG(self._old.st_mode):
                return self._path
            if not os.access(self._path, os.W_OK):  # Renaming would get around the protection.
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self._path)
        self._target = os.path.realpath(self._path)
        folder, name = os.path.split(self._target)
        temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
        try:
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if self._old else 0o666)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._path) from None
        self._mode = stat.S_IMODE((self._old or os.fstat(descriptor)).st_mode)
        os.close(descriptor)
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
        finally:
            if os.path.lexists(self._temporary):
                os.unlink(self._temporary)

    def _commit(self, temporary: str) -> None:
        if self._old is not None:
            # Only here is there something to lose, should the power fail before the new bytes reach the disk.
            with open(temporary, "r+b") as file:
                os.fsync(file.fileno())
            self._keep_owner(temporary, self._old)
        os.chmod(temporary, self._mode)
        os.replace(temporary, self._target)

    @staticmethod
    def _keep_owner(temporary: str, old: os.stat_result) -> None:
        from contextlib import suppress

        if hasattr(os, "chown"):
            with suppress(OSError):  # Members of the group may keep it; only root may keep another owner.
                os.chown(temporary, -1, old.st_gid)
                os.chown(temporary, old.st_uid, -1)


def _is_path(place: object, function: str, method: str) -> bool:
    """Tell a path from a binary stream, and refuse anything else."""
    if isinstance(place, (str, os.PathLike)):
        return True
    if isinstance(place, io.TextIOBase):
        raise TypeError(f"{function}() needs a file opened in binary mode ('{method[0]}b'), even for ASCII .t7 files")
    if callable(getattr(place, method, None)):
        return False
    if isinstance(place, _engine.File):
        hint = f"; use its {method}Object()"
    elif function == "save":
        hint = "; the order is save(path, obj), as in Torch7"
    else:
        hint = "; deserialize() reads bytes" if isinstance(place, (bytes, bytearray, memoryview)) else ""
    raise TypeError(f"{function}() needs a path or a binary file object, not {type(place).__name__}{hint}")


def _check_options(mode: object, modes: tuple[str | None, ...], referenced: object = True) -> None:
    if not (mode is None or isinstance(mode, str)) or mode not in modes:
        raise ValueError(f"mode must be one of {', '.join(map(repr, modes))}, not {mode!r}")
    if not isinstance(referenced, bool):
        raise TypeError(f"referenced must be True or False, not {type(referenced).__name__}")


_WRITE_MODES = ("binary", "ascii")
_READ_MODES = (None, *_WRITE_MODES, "b32", "b64")


def load(
    path_or_file: _Path | _Readable,
    mode: _ReadMode | None = None,
    referenced: bool = True,
    *,
    mmap: bool = False,
    lists: bool = True,
) -> Any:
    """Read the first value of a .t7 file, from a path or a binary file object. No code in the file is run.

    With `mode=None` the file itself tells binary from ASCII, the width of `long` and the byte order.
    `mmap=True` maps the elements of tensors, copy-on-write, instead of reading them.
    `lists=False` keeps every table a `Table` under its Lua keys.
    Raises `FormatError` if the file is something else, truncated or corrupt.
    """
    _check_options(mode, _READ_MODES, referenced)
    _is_path(path_or_file, "load", "read")
    with _engine.open_source(path_or_file, bool(mmap)) as file:
        return _engine.load(file, mode, referenced, bool(lists))


def deserialize(data: Buffer, mode: _ReadMode | None = None) -> Any:
    """Read a value from the bytes of a .t7 file, as `serialize` gives them."""
    _check_options(mode, _READ_MODES)
    if isinstance(data, (str, os.PathLike)):
        raise TypeError(f"deserialize() needs bytes, not {type(data).__name__}; load() reads a path")
    with memoryview(data) as view, _engine.open_source(view, False) as file:
        return _engine.load(file, mode, True, True)


def write_value(file: _engine.File, obj: object, mode: _Mode, referenced: bool) -> None:
    """Write `obj` as the whole of `file`, and close it."""
    with file:
        file.ascii() if mode == "ascii" else file.binary()
        file.referenced(referenced)
        file.writeObject(obj)


def save(path_or_file: _Path | _Writable, obj: object, mode: _Mode = "binary", referenced: bool = True) -> None:
    """Write `obj` as a .t7 file that Torch7 can read, to a path or a binary file object.

    Saving to a path is atomic: whatever goes wrong, a file that was there stays whole.
    With `referenced=False` a shared value is written once for each place that holds it.
    """
    is_path = _is_path(path_or_file, "save", "write")
    _check_options(mode, _WRITE_MODES, referenced)
    if is_path:
        with atomic_path(path_or_file) as temporary:  # type: ignore[arg-type]
            write_value(_engine.DiskFile(temporary, "w"), obj, mode, referenced)
    else:
        write_value(_engine.open_sink(path_or_file), obj, mode, referenced)


def serialize(obj: object, mode: _Mode = "binary") -> bytes:
    """The bytes that `save` would write."""
    stream = io.BytesIO()
    save(stream, obj, mode)
    return stream.getvalue()
