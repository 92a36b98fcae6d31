"""The model's tensors as constants of a graph: one variable for each, with its name and whether it is trained."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from torch7rs._engine import Tensor
from torch7rs.graph._nodes import Scope
from torch7rs.graph._variables import Variable, dtype_of


@dataclass(frozen=True)
class Place:
    """Equal for tensors that show the same elements in the same way. It holds the storage, whose id is its own."""

    layout: tuple[object, ...]
    storage: Any = field(compare=False)


def place(x: Tensor) -> Place:
    storage = x.storage()
    return Place((id(storage), x.storageOffset(), tuple(x.shape), tuple(x.stride())), storage)


def span(x: Tensor) -> range:
    """The stretch of its storage that a tensor lies in."""
    reach = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return range(x.storageOffset(), x.storageOffset() + reach + 1)


def _parameters(layer: Any) -> list[Tensor]:
    return [x for x in layer.parameters() if x.dim()] if hasattr(type(layer), "parameters") else []


def _field_holding(layer: Any, x: Tensor) -> str | None:
    """The field of `layer` of which `x` is a view."""
    storage = x.storage()
    for name, held in getattr(layer, "_fields", {}).items():
        if isinstance(held, Tensor) and held.dim() and held.storage() is storage and x.storageOffset() in span(held):
            return str(name)
    return None


class Constants:
    """Those of one lowering. Their operations are recorded by `builder`."""

    def __init__(self, model: Any, builder: Any) -> None:
        self._builder = builder
        self._known: dict[Place, Variable] = {}
        self._derived: dict[object, list[Variable]] = defaultdict(list)
        self._derived_in: dict[Scope, list[Variable]] = defaultdict(list)
        # The storages are held so that their ids stay their own.
        self._learned = {id(storage): storage for storage in (x.storage() for x in _parameters(model))}

    def of(self, x: Tensor, layer: Any, scope: Scope, derived: bool) -> Variable:
        """The variable for a tensor that `layer` uses. With `derived`, it may be computed from the parameters."""
        if not x.dim():
            raise ValueError("a tensor that the layer needs is empty")
        if (known := self._known.get(place(x))) is not None:
            return known
        variable = Variable(tuple(x.shape), dtype_of(x), self._builder)
        variable.value, variable.trainable = x.new(x), id(x.storage()) in self._learned
        name = _field_holding(layer, x)
        variable.name = ".".join(filter(None, (scope.position, name or ("weight" if derived else "constant"))))
        if derived and not (name or variable.trainable):
            variable = self._tied(variable, layer, scope)
        self._known[place(x)] = variable
        return variable

    def _tied(self, variable: Variable, layer: Any, scope: Scope) -> Variable:
        """A tensor derived from the layer's parameters, or the equal one of a layer with the same parameters."""
        sources = tuple(place(p) for p in _parameters(layer) if id(p.storage()) in self._learned)
        if not sources:
            return variable
        storage = variable.value.storage()
        variable.trainable, self._learned[id(storage)] = True, storage
        twins, own = self._derived[sources, variable.shape, variable.dtype], self._derived_in[scope]
        twin = next((twin for twin in twins if twin not in own and twin.value.equal(variable.value)), None)
        if twin is None:
            twins.append(twin := variable)
        own.append(twin)
        return twin
