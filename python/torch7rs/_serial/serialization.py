"""Loading and saving .t7 files."""

from __future__ import annotations

import io
import os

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


def _write(file: _engine.File, obj: object, mode: _Mode, referenced: bool, whole_storages: bool) -> None:
    with file:
        file.ascii() if mode == "ascii" else file.binary()
        file.referenced(referenced)
        file.writeObject(obj) if whole_storages else _engine.save(file, obj)


def save(
    path_or_file: _Path | _Writable,
    obj: object,
    mode: _Mode = "binary",
    referenced: bool = True,
    *,
    whole_storages: bool = False,
) -> None:
    """Write `obj` as a .t7 file that Torch7 can read, to a path or a binary file object.

    Saving to a path is atomic: whatever goes wrong, a file that was there stays whole.
    With `referenced=False` a shared value is written once for each place that holds it.
    Only the elements that the saved tensors show are written; `whole_storages=True` writes all, as Torch7 does.
    """
    is_path = _is_path(path_or_file, "save", "write")
    _check_options(mode, _WRITE_MODES, referenced)
    if is_path:
        from .atomic import atomic_path

        with atomic_path(path_or_file) as temporary:  # type: ignore[arg-type]
            _write(_engine.DiskFile(temporary, "w"), obj, mode, referenced, whole_storages)
    else:
        _write(_engine.open_sink(path_or_file), obj, mode, referenced, whole_storages)


def serialize(obj: object, mode: _Mode = "binary", *, whole_storages: bool = False) -> bytes:
    """The bytes that `save` would write."""
    stream = io.BytesIO()
    save(stream, obj, mode, whole_storages=whole_storages)
    return stream.getvalue()
