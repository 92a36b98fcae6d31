"""A model's tensors by name, as PyTorch's `state_dict` has them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from torch7rs._engine import Tensor
from torch7rs._text import listed
from torch7rs.nn._core.values import describe, from_arrays
from torch7rs.nn._core.walk import children_of


class IncompatibleKeys(NamedTuple):
    """The names that only the model has, and those that only the given state has."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def named_state(module: Any, prefix: str, learned: set[int]) -> Iterator[tuple[str, Tensor]]:
    """`learned` has the ids of the model's parameters, which a user's class may keep in any field."""
    known = hasattr(type(module), "_named_children")
    children = module._named_children() if known else enumerate(children_of(module))
    usual = (*module._learned, *module._constants) if known else ("weight", "bias")
    for name in dict.fromkeys([*usual, *(name for name, value in module._fields.items() if id(value) in learned)]):
        if isinstance(x := module._fields.get(name), Tensor) and x.dim():
            yield f"{prefix}{name}", x
    for step, child in children:
        yield from named_state(child, f"{prefix}{step}.", learned)


def distinct_parameters(state: Mapping[str, Tensor], parameters: Sequence[Tensor]) -> Iterator[tuple[str, Tensor]]:
    """The entries of `state` that are among `parameters`, but for those tied to an earlier one."""
    learned, seen = set(map(id, parameters)), set()
    for name, x in state.items():
        if id(x) in learned and (place := (x.storage(), x.storageOffset(), x.shape)) not in seen:
            seen.add(place)
            yield name, x


def _source(name: str, value: Any, target: Tensor) -> Tensor:
    """`value` in memory of its own, since it may be a tensor of the model that is about to be overwritten."""
    value = from_arrays(value, lambda: target)
    if not isinstance(value, Tensor):
        raise TypeError(f"{name!r} must be a tensor or an array, not {describe(value)}")
    if value.shape != target.shape:
        raise ValueError(f"{name!r} has shape {tuple(value.shape)}, but the model's has {tuple(target.shape)}")
    return target.new(target.shape).copy(value)


def copy_state(given: Mapping[str, Any], own: Mapping[str, Tensor], strict: bool) -> IncompatibleKeys:
    """Copy the tensors of `given` into those of `own`, or refuse before any is changed."""
    keys = IncompatibleKeys([name for name in own if name not in given], [name for name in given if name not in own])
    if strict and any(keys):
        headed = zip(("it lacks", "the model has no"), keys, strict=True)
        problems = [f"{heading} {listed(list(map(repr, names)))}" for heading, names in headed if names]
        raise ValueError(f"the state does not fit the model: {'; '.join(problems)}. With strict=False the rest loads")
    for target, source in [(own[name], _source(name, given[name], own[name])) for name in own if name in given]:
        target.copy(source)
    return keys
