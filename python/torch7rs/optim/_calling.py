"""The calling convention that all optimisers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from torch7rs import Tensor

Objective = Callable[[Tensor], tuple[float, Tensor]]
Settings = MutableMapping[str, Any]


def tables(config: Settings | None, state: Settings | None) -> tuple[Settings, Settings]:
    """The settings and the state: one table serves as both unless a state is given, even an empty one."""
    if config is None:
        config = {}
    return config, config if state is None else state


def setting(config: Mapping[str, Any], name: str, default: Any) -> Any:
    """A value of `config`, where None stands for a missing one as nil does in Lua."""
    value = config.get(name)
    return default if value is None else value


def evaluate(feval: Objective, x: Tensor) -> tuple[float, Tensor]:
    """Call `feval`, and refuse a gradient that does not fit `x` before anything is updated with it."""
    result = feval(x)
    if not isinstance(result, tuple | list) or len(result) < 2 or not isinstance(result[1], Tensor):
        raise TypeError("feval must return the loss and a gradient tensor")
    check_fits(result[1], x, "the gradient")
    return result[0], result[1]


def check_fits(tensor: Tensor, x: Tensor, what: str) -> None:
    if type(tensor) is not type(x):
        raise TypeError(f"{what} is a {tensor.type()}, but x is a {x.type()}")
    if tensor.nElement() != x.nElement():
        raise ValueError(f"{what} has {tensor.nElement()} elements, but x has {x.nElement()}")


def buffer(state: Settings, name: str, x: Tensor, start: float = 0) -> Tensor:
    """The tensor that `state` keeps under `name`, one value for each of `x`; filled with `start` at first."""
    tensor: Tensor | None = state.get(name)
    if tensor is None:
        tensor = state[name] = x.new(x.size()).fill(start)
    else:
        check_fits(tensor, x, f"the state's {name!r}")
    return tensor
