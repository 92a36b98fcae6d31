"""Moving a model's tensors to new storage, with whatever they share still shared."""

from __future__ import annotations

from collections.abc import MutableMapping, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any

from torch7rs._engine import DoubleTensor, FloatTensor, HalfTensor, Tensor
from torch7rs._serial.objects import Object

_TYPES: dict[str, type[Tensor]] = {"torch.FloatTensor": FloatTensor, "torch.DoubleTensor": DoubleTensor}

# By id: each thing met so far, kept alive so that the id stays its own, and what it became.
Converted = dict[int, tuple[Any, Any]]


def layer_type(name: str | type[Tensor]) -> type[Tensor]:
    """The tensor class that `name` stands for, if layers can compute in it."""
    for known, tensor_type in _TYPES.items():
        if name == known or name is tensor_type:
            return tensor_type
    raise ValueError(f"layers compute in {' or '.join(_TYPES)}, not in {name!r}")


def convert_fields(fields: MutableMapping[Any, Any], target: type[Tensor], converted: Converted) -> None:
    """Convert every floating tensor reachable from `fields`. Integer tensors hold indices, and stay."""
    name = target().type()
    pending: list[Any] = [fields]
    while pending:
        table = pending.pop()
        if id(table) in converted:
            continue
        converted[id(table)] = table, table
        for key, value in list(table.items() if isinstance(table, MutableMapping) else enumerate(table)):
            if isinstance(value, FloatTensor | DoubleTensor | HalfTensor):
                table[key] = _convert_tensor(value, target, converted)
            elif isinstance(value, Object):
                if hasattr(type(value), "type"):
                    value.type(name, converted)
                else:
                    pending.append(value._fields)
            elif isinstance(value, MutableMapping | MutableSequence):
                pending.append(value)


def _convert_tensor(x: Tensor, target: type[Tensor], converted: Converted) -> Tensor:
    if isinstance(x, target):
        return x
    if id(x) not in converted:
        result = target()
        if x.dim():
            storage = x.storage()
            if id(storage) not in converted:
                converted[id(storage)] = storage, target(storage.size()).storage().copy(storage)
            result.set(converted[id(storage)][1], x.storageOffset(), x.size(), x.stride())
        converted[id(x)] = x, result
    found: Tensor = converted[id(x)][1]
    return found


@dataclass
class _Run:
    """A stretch of one storage that parameters occupy, and where it starts in the flat tensor."""

    storage: Any
    start: int
    end: int
    target: int | None = None


class FlatLayout:
    """A plan to gather tensors in one storage, in order of first use. Those that overlap keep overlapping."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        if len(types := {x.type() for x in tensors}) > 1:
            raise TypeError(f"the parameters mix {' and '.join(sorted(types))}: call float() or double() first")
        self._tensors = tensors
        self._runs: list[_Run] = []
        self.offsets: list[int] = []
        self.size = 0
        for x, run in zip(tensors, _runs_of(tensors), strict=True):
            if run.target is None:
                run.target = self.size
                self.size += run.end - run.start
                self._runs.append(run)
            self.offsets.append(run.target + x.storageOffset() - run.start)

    def gather(self) -> Tensor:
        """Move the tensors, and return the vector that they are now views of."""
        if not self._tensors:
            return Tensor()
        flat = self._tensors[0].new(self.size)
        for run in self._runs:
            length = run.end - run.start
            flat.narrow(0, run.target or 0, length).copy(flat.new(run.storage, run.start, (length,), (1,)))
        for x, offset in zip(self._tensors, self.offsets, strict=True):
            x.set(flat.storage(), offset, x.size(), x.stride())
        return flat


def _runs_of(tensors: Sequence[Tensor]) -> list[_Run]:
    storages = [x.storage() for x in tensors]
    runs: dict[int, _Run] = {}
    run = None
    for i in sorted(range(len(tensors)), key=lambda i: (id(storages[i]), tensors[i].storageOffset())):
        x = tensors[i]
        start = x.storageOffset()
        end = start + 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
        if run is None or run.storage is not storages[i] or start >= run.end:
            run = _Run(storages[i], start, end)
        run.end = max(run.end, end)
        runs[i] = run
    return [runs[i] for i in range(len(tensors))]
