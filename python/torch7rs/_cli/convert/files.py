"""Converting between .t7, safetensors and npz, saying what does not carry over."""

from __future__ import annotations

import gc
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from torch7rs._cli.failures import blaming, note, show, with_headroom
from torch7rs._cli.models import find_model, value_at
from torch7rs._cli.progress import progress
from torch7rs._cli.source import is_caffe, open_t7
from torch7rs._cli.targets import check_targets
from torch7rs._engine import DiskFile, Tensor
from torch7rs._serial.atomic import atomic_path
from torch7rs._serial.classes import type as lua_type
from torch7rs._serial.named_tensors import Homes, entries, named_tensors, unused_name
from torch7rs._serial.objects import LuaFunction, Object
from torch7rs._serial.repr import size_text
from torch7rs._serial.serialization import save
from torch7rs._text import counted, printable, quoted

if TYPE_CHECKING:
    from torch7rs._cli.convert.arrays import Arrays

_FORMATS = {
    ".safetensors": "safetensors",
    ".npz": "npz",
    ".onnx": "onnx",
    **dict.fromkeys([".t7", ".t7b", ".th", ".th7", ".net", ".dat", ".asc"], "t7"),
}
_MAX_NOTES = 20
_MAX_EXAMPLES = 3

# The array formats have no views, so each is written out in full. Unrolled networks repeat their weights
# a hundred times; a file that asks for much more is a trap.
_FREE_BYTES = 32 << 20
_MAX_GROWTH = 256


class Selection(NamedTuple):
    """What `--key`, `--weights` and `--cpu` ask for."""

    key: str | None
    weights: bool
    cpu: bool


def format_of(path: str) -> str | None:
    return _FORMATS.get(os.path.splitext(path)[1].lower())


def convert(source: str, target: str, target_format: str, selection: Selection, ascii: bool, force: bool) -> None:
    size = os.path.getsize(source)
    check_targets([target], [], force)

    notes: list[str] = []
    with atomic_path(target) as temporary:
        is_replaced = temporary != target  # Else it is a pipe or a descriptor, perhaps standard output itself.
        with progress(f"reading {source}", size):
            # Scratch files go beside the target: there must be room there anyway, and /tmp may be in memory.
            scratch_folder = os.path.dirname(temporary) if is_replaced else None
            contents = _read(source, target_format, selection, notes, scratch_folder)
        if notes or any(selection) or target_format != (format_of(source) or "t7") or is_caffe(source):
            check_targets([target], [source], force)  # Only a copy that loses nothing may take its source's place.
        if target_format == "t7":
            with progress(f"writing {target}", size, None if ascii else temporary), blaming(target, source):
                if selection.key or selection.weights:  # A whole storage could hold what was left out.
                    save(temporary, contents[0], "ascii" if ascii else "binary")
                else:
                    _write_t7(temporary, contents, ascii)
        else:
            from torch7rs._cli.convert.arrays import write_npz, write_safetensors

            if not contents:
                raise ValueError(f"{source} holds no tensors, and {target_format} can hold nothing else")
            size = sum(array.nbytes for array in contents.values())
            with progress(f"writing {target}", size, temporary), blaming(target, source):
                write = write_npz if target_format == "npz" else write_safetensors
                write(temporary, _renamed(contents, target_format, notes))
        count = counted(len(contents), "value" if target_format == "t7" else "tensor")
        del contents  # It maps the source, which Windows would then have to move aside.
        gc.collect()

    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"and {len(notes) - _MAX_NOTES:,} more like these"]
    for text in notes:
        note(text)
    if is_replaced and sys.stdout is not None:
        show(f"wrote {printable(target, 1000)}: {count}, {counted(os.path.getsize(target), 'byte')}")


def _write_t7(path: str, values: list[Any], ascii: bool) -> None:
    with DiskFile(path, "w") as file:
        file.ascii() if ascii else file.binary()
        for value in values:
            file.writeObject(value)


def _read(source: str, target_format: str, selection: Selection, notes: list[str], scratch_folder: str | None) -> Any:
    """What to write: a list of values for a .t7 file, named arrays for the others."""
    source_format = format_of(source) or "t7"
    if source_format == "t7":
        if target_format != "t7":
            import numpy  # noqa: F401 (Now, since it ends the process if the file has left it too little memory.)
        values, unread_bytes = open_t7(source, lists=target_format != "t7" or any(selection), further_values=True)
        if unread_bytes:
            notes.append(
                f"left out {counted(unread_bytes, 'byte')} after the first value: they are not further values, "
                "but a DiskFile can read them"
            )
        values = _selected(values, source, selection, notes)
        return values if target_format == "t7" else _flattened(_one_value(values, notes), target_format, notes)
    if source_format == "onnx":
        raise ValueError(f"{source}: ONNX is only written, not read")
    if any(selection):
        raise ValueError(f"--key, --weights and --cpu are for .t7 files, but {source} is {source_format}")

    from torch7rs._cli.convert.arrays import read_npz, read_safetensors

    arrays = (read_npz if source_format == "npz" else read_safetensors)(source, notes, scratch_folder)
    arrays = _as_tensors(arrays, notes) if target_format == "t7" else arrays
    if notes and not arrays:
        raise ValueError(f"nothing in {source} can be converted: {notes[-1]}")
    return [arrays] if target_format == "t7" else arrays


def _selected(values: list[Any], source: str, selection: Selection, notes: list[str]) -> list[Any]:
    root = values[0] if len(values) == 1 else values
    if selection.weights:
        values = [find_model(root, selection.key, source)]
    elif selection.key:
        values = [value_at(root, selection.key, source)]
    if selection.cpu:
        from torch7rs._cli.convert.plain_nn import to_plain_nn

        to_plain_nn(values)
    if selection.weights:
        from torch7rs._cli.convert.weights import weights_of

        values = [weights_of(values[0], notes)]
    return values


def _one_value(values: list[Any], notes: list[str]) -> Any:
    """The value whose tensors to name: the first, unless the others hold tensors too."""
    if len(values) == 1:
        return values[0]
    if named_tensors(values[1:]):
        notes.append(f"the file holds {len(values):,} values: each name starts with its value's position, from 0")
        return values
    notes.append(f"left out {counted(len(values) - 1, 'value')} after the first, without tensors")
    return values[0]


def _as_tensors(arrays: Arrays, notes: list[str]) -> dict[str, Any]:
    import numpy as np

    from torch7rs._serial.saved_arrays import savable

    tensors = {}
    for name, array in with_headroom(arrays.items()):
        try:
            tensor = tensors[name] = savable(np.atleast_1d(array))
        except ValueError as error:
            notes.append(f"left out {quoted(name)}: {error}")
            continue
        if array.dtype.name != np.asarray(tensor).dtype.name:
            notes.append(f"stored {quoted(name)} as a {tensor.type()}: Torch7 has no {array.dtype.name}")
        if array.shape != tuple(tensor.shape):
            notes.append(f"stored {quoted(name)} with shape {tuple(tensor.shape)}: Torch7 has no shape {array.shape}")
    return tensors


def _flattened(value: object, target_format: str, notes: list[str]) -> Arrays:
    import numpy as np

    tensors = named_tensors(value)
    filled = {name: x for name, x in tensors.items() if x.dim()}
    storages: list[Any] = [x.storage() for x in with_headroom(filled.values())]
    distinct = {id(storage): storage for storage in storages}.values()
    stored = sum(storage.size() * storage.elementSize() for storage in distinct)
    written = sum(x.nElement() * x.elementSize() for x in filled.values())
    if written > _FREE_BYTES + _MAX_GROWTH * stored:
        name = max(filled, key=lambda name: filled[name].nElement())
        raise ValueError(
            f"refusing to expand {counted(stored, 'byte')} of stored elements to {written:,}: {target_format} has no "
            f"views, and the limit is 32 MiB plus {_MAX_GROWTH} times the stored size "
            f"(the largest is {quoted(name)}, of size {size_text(filled[name])})"
        )
    notes += _losses(value, target_format)
    if len(distinct) < len(storages):
        repeats = counted(len(storages) - len(distinct), "tensor")
        notes.append(f"{target_format} cannot hold sharing: copied {repeats} whose storage another one shares")
    return {name: np.asarray(x) for name, x in with_headroom(tensors.items())}


def _losses(value: object, target_format: str) -> list[str]:
    """What a graph holds besides tensors."""
    homes = Homes(value)
    counts: Counter[str] = Counter()
    examples: dict[str, list[str]] = {}
    for parent in homes.containers:
        for step, child in entries(parent):
            if isinstance(child, LuaFunction) or not isinstance(child, (Tensor, Object, list, dict)):
                kind = lua_type(child)
                counts[kind] += 1
                if counts[kind] <= _MAX_EXAMPLES:
                    path = ".".join(map(str, reversed([step, *homes.steps_up(parent)])))
                    examples.setdefault(kind, []).append(printable(path, 80))
    notes = [
        f"{target_format} holds only tensors: left out {counted(count, kind)} "
        f"({', '.join(examples[kind])}{', ...' if count > _MAX_EXAMPLES else ''})"
        for kind, count in counts.items()
    ]
    if classes := sorted({x._typename for x in homes.containers if isinstance(x, Object)}):
        notes.append(f"{target_format} holds only tensors: left out the class names ({', '.join(classes)})")
    return notes


def _renamed(arrays: Arrays, target_format: str, notes: list[str]) -> Arrays:
    """The arrays under names that both formats take: valid UTF-8, without NUL, and not safetensors' own."""
    result: Arrays = {}
    taken, counts = {*arrays, "__metadata__"}, dict[str, int]()
    for name, array in arrays.items():
        allowed = name.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\0", r"\x00")
        if target_format == "npz":  # `zipfile` would do it unasked, and so could give two arrays one name.
            allowed = allowed.replace(os.sep, "/")
        if allowed != name or name == "__metadata__":
            allowed = unused_name(allowed, taken, counts)
            taken.add(allowed)
            notes.append(f"renamed {quoted(name)} to {quoted(allowed)}")
        result[allowed] = array
    return result
