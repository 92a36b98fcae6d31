"""The calling convention that all optimisers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from functools import lru_cache
from typing import Any

from torch7rs._engine import Tensor

Objective = Callable[[Tensor], tuple[float, Tensor]]
Settings = MutableMapping[str, Any]


# For each of PyTorch's spellings, in lower case without underscores, the settings that it may stand for.
_PYTORCH_SPELLINGS = {
    "lr": ("learningRate", "eta0", "stepsize"),
    "lrdecay": ("learningRateDecay",),
    "betas": ("beta1", "beta2"),
    "eps": ("epsilon",),
    "epsilon": ("eps",),
    "lambd": ("lambda",),
    "etas": ("etaminus", "etaplus"),
    "stepsizes": ("stepsizemin", "stepsizemax"),
    "tolerancegrad": ("tolFun",),
    "tolerancechange": ("tolX",),
    "historysize": ("nCorrection",),
    "linesearchfn": ("lineSearch",),
}
# PyTorch's settings that change every step, which a solver without a counterpart must not pass over.
_PYTORCH_ONLY = frozenset({"lr", "amsgrad", "centered", "maximize"})


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


@lru_cache(maxsize=1024)
def _meant(key: str, names: str) -> str:
    """The settings among `names` for which `key` is a mistake, if any."""
    own = names.split()
    meant = [name for name in own if _plain(name) == _plain(key) or name in _PYTORCH_SPELLINGS.get(_plain(key), ())]
    return "" if key in own else " and ".join(map(repr, meant))


def check_settings(config: Mapping[Any, Any], names: str) -> None:
    """Refuse a key that was surely meant as a setting, and would be ignored. The real `names` are space-separated."""
    for key in config:
        if isinstance(key, str) and (meant := _meant(key, names)):
            raise ValueError(f"there is no setting {key!r}: here it is spelt {meant}")
        if key in _PYTORCH_ONLY and config[key]:
            raise ValueError(
                f"there is no setting {key!r}, nor one like it: this solver has {names.replace(' ', ', ')}"
            )


def tables(config: Settings | None, state: Settings | None, names: str) -> tuple[Settings, Settings]:
    """The settings, which have these `names`, and the state. One table serves as both unless a state is given."""
    if config is None:
        config = {}
    check_settings(config, names)
    return config, config if state is None else state


def setting(config: Mapping[str, Any], name: str, default: Any) -> Any:
    """A value of `config`, where None stands for a missing one as nil does in Lua."""
    value = config.get(name)
    return default if value is None else value


def evaluate(feval: Objective, x: Tensor) -> tuple[float, Tensor]:
    """Call `feval`, and refuse a gradient that does not fit `x` before anything is updated with it."""
    if not (callable(feval) and isinstance(x, Tensor)):
        raise TypeError(
            "an optimiser takes (feval, x, config): a function, then one tensor such as model.getParameters()[0], "
            f"not a {type(feval).__name__} and a {type(x).__name__}"
        )
    result = feval(x)
    if not isinstance(result, tuple | list) or len(result) < 2 or not isinstance(result[1], Tensor):
        raise TypeError("feval must return the loss and a gradient tensor")
    check_fits(result[1], x, "the gradient")
    # Optimisers write into both, so they must not be one.
    return result[0], result[1].clone() if result[1].isSetTo(x) else result[1]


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
