"""Moving a model's tensors to new storage, with whatever they share still shared."""

from __future__ import annotations

from collections.abc import MutableMapping, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import ref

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
                if not isinstance(value, target):
                    release([value])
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

    def _is_done(self) -> bool:
        """Whether the tensors lie in one storage as planned already, and fill it."""
        storage = self._runs[0].storage
        return storage.size() == self.size and all(
            run.storage is storage and run.start == run.target for run in self._runs
        )

    def gather(self) -> Tensor:
        """Move the tensors, and return the vector that they are now views of."""
        if not self._tensors:
            return Tensor()
        if self._is_done():
            return self._tensors[0].new(self._runs[0].storage, 0, (self.size,), (1,))
        release(self._tensors)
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


@dataclass
class _Pair:
    """Two vectors that `getParameters` gave out, and by id the layers' tensors that are views of them."""

    vectors: list[ref[Tensor]]
    views: dict[int, Tensor]

    def alive(self) -> list[Tensor]:
        return [vector for weak in self.vectors if (vector := weak()) is not None]


_pairs: dict[int, _Pair] = {}


def release(tensors: Sequence[Tensor]) -> None:
    """These tensors are leaving their storage. Make the flat vectors that covered them raise when they are used."""
    for key, pair in list(_pairs.items()):
        if any(id(x) in pair.views for x in tensors):
            _pairs.pop(key, None)
            for vector in pair.alive():
                # The storage may still serve other layers, so the vector gets another, which is then taken away.
                vector.set(vector.new(vector.shape)).storage().resize(0)


def flat_pair(parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Both lists as vectors: those given out before, if the tensors are still exactly their views."""
    layouts = FlatLayout(parameters), FlatLayout(gradients)
    if (layouts[0].offsets, layouts[0].size) != (layouts[1].offsets, layouts[1].size):
        raise ValueError(
            "the parameters and their gradients are not laid out alike: "
            "layers that share 'weight' and 'bias' must also share 'gradWeight' and 'gradBias'"
        )
    vectors = [layout.gather() for layout in layouts]
    views = {id(x): x for x in (*parameters, *gradients)}
    for key, pair in list(_pairs.items()):
        earlier = [old for old in pair.alive() if type(old) is type(vectors[0])]
        if any(old.isSetTo(new) for old in earlier for new in vectors):
            vectors = [next((old for old in earlier if old.isSetTo(new)), new) for new in vectors]
            views |= _pairs.pop(key).views
    pair = _Pair([], views)
    key, pairs = id(pair), _pairs

    def forget(_: object) -> None:
        if key in pairs and not pairs[key].alive():
            del pairs[key]

    pair.vectors = [ref(vector, forget) for vector in vectors]
    pairs[key] = pair
    return vectors[0], vectors[1]
