"""A bounded description of an object graph as plain data, which `inspect` prints as a tree or as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from torch7rs._cli.failures import with_headroom
from torch7rs._cli.models import LAYER_ERRORS, is_component
from torch7rs._engine import Storage, Tensor
from torch7rs._serial.classes import type as lua_type
from torch7rs._serial.named_tensors import CONTAINERS, Homes, contents, entries
from torch7rs._serial.objects import LuaFunction, Object, typename

Outline = dict[str, Any]

_MAX_STRING = 200
_MAX_PATH_STEPS = 30
_PARAMETERS = ("weight", "bias")


@dataclass
class Limits:
    depth: int
    entries: int | None
    stats: bool
    layer_trees: bool


def _storage_of(value: object) -> Any:
    if isinstance(value, Tensor):
        return value.storage() if value.dim() else None
    return value if isinstance(value, Storage) else None


def _parameter_count(containers: list[Any]) -> int:
    """The elements of all `weight` and `bias` tensors, counting tied ones once."""
    held = (contents(container) for container in containers)
    found = (table.get(name) for table in held if isinstance(table, dict) for name in _PARAMETERS)
    viewed = [(x, x.storage()) for x in with_headroom(found) if isinstance(x, Tensor) and x.dim()]
    return sum(count for _, _, count in {(id(storage), x.storageOffset(), x.nElement()) for x, storage in viewed})


def _number(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class Outliner:
    def __init__(self, root: object, limits: Limits) -> None:
        self._root = root
        self._limits = limits
        self._homes = Homes(root)
        # The first place of each tensor and storage, by id. Holding the value keeps its id from being reused.
        self._places: dict[int, tuple[Any, Any, Any]] = {}
        self._stats: dict[int, Outline] = {}
        for parent, step, value in with_headroom(self._all_entries()):
            for held in value, _storage_of(value):
                if isinstance(held, (Tensor, Storage)):
                    self._places.setdefault(id(held), (held, parent, step))

    def _all_entries(self) -> Iterator[tuple[Any, Any, Any]]:
        yield None, None, self._root
        for parent in self._homes.containers:
            yield from ((parent, step, x) for step, x in entries(parent) if isinstance(x, (Tensor, Storage)))

    def totals(self) -> Outline:
        values = [value for value, _, _ in self._places.values()]
        tensors = [x for x in values if isinstance(x, Tensor)]
        storages = [x for x in values if isinstance(x, Storage)]
        return {
            "tensors": len(tensors),
            "elements": sum(x.nElement() for x in tensors),
            "storages": len(storages),
            "storage_bytes": sum(x.size() * x.elementSize() for x in storages),
            "parameters": _parameter_count(self._homes.containers),
        }

    def outline(self) -> Outline:
        return self._describe(self._root, None, None, 0, in_model=False)

    def _path(self, container: Any, *last: Any) -> str:
        steps = [*last, *islice(self._homes.steps_up(container), _MAX_PATH_STEPS)]
        path = ".".join(str(step)[:_MAX_STRING] for step in reversed(steps))
        return f"...{path}" if len(steps) - len(last) == _MAX_PATH_STEPS else path

    def _first_place(self, value: object, parent: Any, step: Any) -> str | None:
        """The path at which a tensor or storage was first met, unless that is here."""
        _, first_parent, first_step = self._places[id(value)]
        return None if first_parent is parent and first_step == step else self._path(first_parent, first_step)

    def _describe(self, value: Any, parent: Any, step: Any, depth: int, in_model: bool) -> Outline:
        if isinstance(value, (Tensor, Storage)):
            return self._describe_elements(value, parent, step)
        if isinstance(value, CONTAINERS):
            return self._describe_container(value, depth, in_model)
        node: Outline = {"type": lua_type(value)}
        if isinstance(value, str):
            node.update(value=value[:_MAX_STRING], length=len(value))
        elif typename(value) is None:
            node["value"] = _number(value)
        return node

    def _describe_elements(self, value: Any, parent: Any, step: Any) -> Outline:
        is_tensor, storage = isinstance(value, Tensor), _storage_of(value)
        node: Outline = {"type": typename(value), "size": list(value.size()) if is_tensor else [value.size()]}
        if is_tensor and storage is not None:
            node.update(stride=list(value.stride()), offset=value.storageOffset())
        if is_tensor and (first := self._first_place(value, parent, step)) is not None:
            node["same_as"] = first
        elif storage is not None and (first := self._first_place(storage, parent, step)) is not None:
            node["shares_storage_with"] = first
        if self._limits.stats and storage is not None and storage.size():
            from torch7rs._cli.inspect.statistics import statistics

            if id(value) not in self._stats:
                self._stats[id(value)] = {name: _number(number) for name, number in statistics(value).items()}
            node["stats"] = self._stats[id(value)]
        return node

    def _heading(self, value: Any) -> Outline:
        if isinstance(value, LuaFunction):
            return {"type": "function", "bytecode_bytes": len(value.bytecode)}
        if isinstance(value, Object):
            return {"type": value._typename, "version": value._version, "length": len(value._fields)}
        return {"type": "list" if isinstance(value, list) else "table", "length": len(value)}

    def _describe_container(self, value: Any, depth: int, in_model: bool) -> Outline:
        node = self._heading(value)
        if not in_model and is_component(value):
            in_model = True
            node["model"] = self._describe_model(value)
            if self._limits.layer_trees and "layers" in node["model"]:
                return node | self._parameters_of(value)
        shown = []
        if depth < self._limits.depth:
            for position, (step, child) in enumerate(with_headroom(islice(entries(value), self._limits.entries))):
                if isinstance(child, CONTAINERS) and not self._homes.is_home(child, value, position):
                    inner = self._heading(child) | {"same_as": self._path(child)}
                else:
                    inner = self._describe(child, value, step, depth + 1, in_model)
                shown.append({"key": _number(step), **inner})
        return node | {"entries": shown, "omitted": sum(1 for _ in entries(value)) - len(shown)}

    def _describe_model(self, model: Object) -> Outline:
        from torch7rs import nn
        from torch7rs._cli.inspect.layout import check_layout

        description: Outline = {"parameters": _parameter_count(Homes(model).containers)}
        try:
            description["missing_classes"] = nn.missing_classes(model)
            if hasattr(type(model), "updateOutput"):
                description["layers"] = str(model).split("\n")
            if isinstance(model, nn.Module) and not description["missing_classes"]:
                model._check_runnable()
                check_layout(model)
                description["training"] = model._undecided_layer() is not None
        except NotImplementedError as error:
            description["refusal"] = str(error)
        except LAYER_ERRORS as error:
            description["damage"] = f"{type(error).__name__}: {error}"  # Its fields are then shown as they are.
        return {"can_run": not any(map(description.get, ("missing_classes", "refusal", "damage"))), **description}

    def _parameters_of(self, model: Object) -> Outline:
        """The model's weights and biases, as its entries, in the order of its layers."""
        inside = Homes(model)
        found = [
            ([*reversed(list(islice(inside.steps_up(layer), _MAX_PATH_STEPS))), name], layer)
            for layer in inside.containers
            if isinstance(layer, Object)
            for name in _PARAMETERS
            if isinstance(layer._fields.get(name), Tensor)
        ]
        found.sort(key=lambda pair: [(0, step) if isinstance(step, int) else (1, str(step)) for step in pair[0][:-1]])
        shown = [
            {"key": ".".join(map(str, steps)), **self._describe_elements(layer[steps[-1]], layer, steps[-1])}
            for steps, layer in found[: self._limits.entries]
        ]
        return {"entries": shown, "omitted": len(found) - len(shown)}
