"""Solvers that evaluate many times in one call. They are written once, in Lua's `optim`, and run there."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from torch7rs._engine import Tensor
from torch7rs.lua import Runtime, Table
from torch7rs.optim._calling import Objective, Settings, check_fits, evaluate, tables

Loss = Callable[[Tensor], float | tuple[float, Tensor]]

_LBFGS_STATE = "funcEval nIter d t old_dirs old_stps Hdiag g_old f_old"

_this_thread = threading.local()


def _lua() -> Runtime:
    if not hasattr(_this_thread, "lua"):
        lua = Runtime()
        lua.execute("package.path = ''; require 'optim'")  # Ours, whatever is on LUA_PATH.
        _this_thread.lua = lua
    runtime: Runtime = _this_thread.lua
    return runtime


def _solve(name: str, *arguments: object) -> Any:
    lua = _lua()
    try:
        return lua.globals["optim"][name](*arguments)
    finally:
        lua.execute("io.stdout:flush(); collectgarbage()")  # Or Lua would keep `feval`, and its model, alive.


def _picked(table: Settings, names: str) -> dict[str, Any]:
    return {name: table[name] for name in names.split() if name in table}


def _settings(config: Settings | None, names: str) -> dict[str, Any]:
    return _picked(tables(config, None, names)[0], names)


def _listed(array: Table) -> list[Any]:
    return list(array.values())


def lbfgs(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float], int]:
    """Up to `maxIter` steps of L-BFGS. Returns `x`, the losses on the way, and the number of calls of `feval`.

    Settings: `maxIter` (20), `maxEval` (1.25 times that), `tolFun` (1e-5), `tolX` (1e-9), `nCorrection` (100),
    `learningRate` (1), `lineSearch` (none, or `optim.lswolfe`), `lineSearchOptions`, `verbose` (False).
    """
    names = "maxIter maxEval tolFun tolX nCorrection learningRate verbose"
    config, state = tables(config, state, f"{names} lineSearch lineSearchOptions")
    settings = _picked(config, names)
    if (search := config.get("lineSearch")) is not None:
        if not callable(search):
            raise TypeError(f"lineSearch must be a function such as optim.lswolfe, got a {type(search).__name__}")
        settings["lineSearch"] = lambda _, *line: tuple(search(feval, *line[:6], config.get("lineSearchOptions")))
    if state.get("d") is not None:
        check_fits(state["d"], x, "the state's 'd'")

    kept = _lua().eval("...", _picked(state, _LBFGS_STATE))
    try:
        x, losses, *calls = _solve("lbfgs", partial(evaluate, feval), x, settings, kept)
    finally:  # Its tensors have changed in place, also if `feval` raised.
        state.update({name: _listed(value) if isinstance(value, Table) else value for name, value in kept.items()})
    return x, _listed(losses), calls[0] if calls else 1


def lswolfe(
    feval: Objective,
    x: Tensor,
    t: float,
    d: Tensor,
    f: float,
    g: Tensor,
    gtd: float,
    options: Settings | None = None,
) -> tuple[float, Tensor, Tensor, float, int]:
    """Move `x` along `d`, first trying the length `t`; `f`, `g` and `gtd` are the loss, gradient and slope at `x`.

    Returns the new loss and gradient, `x`, the length taken and the number of calls of `feval`.
    Options: `c1` (1e-4), `c2` (0.9), `tolX` (1e-9), `maxIter` (20).
    """
    settings = _settings(options, "c1 c2 tolX maxIter")
    loss, gradient, x, length, calls = _solve("lswolfe", partial(evaluate, feval), x, t, d, f, g, gtd, settings)
    return loss, gradient, x, length, calls


def cg(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float], int]:
    """Conjugate gradients, which keep no state. Returns `x`, the losses on the way, and the number of calls of `feval`.

    Settings: `maxEval` (1.25 times `maxIter`), and for each line search `maxIter` (20), `rho` (0.01), `sig` (0.5),
    `int` (0.1), `ext` (3), `ratio` (100).
    """
    settings = _settings(config, "maxEval maxIter rho sig int ext ratio")
    x, losses, calls = _solve("cg", partial(evaluate, feval), x, settings)
    return x, _listed(losses), calls


def cmaes(
    feval: Loss, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float], int]:
    """CMA-ES, which needs no gradient and leaves `x` alone. Returns the best point, the losses, and the calls made.

    Settings: `sigma` (the first step size, required), `popsize`, `maxEval`, `ftarget`, `min_iterations` (1),
    `verb_disp` (0).
    """
    settings = _settings(config if state is None else state, "sigma popsize maxEval ftarget min_iterations verb_disp")
    best, losses, calls = _solve("cmaes", feval, x, settings)
    return best, _listed(losses), calls


def de(feval: Loss, x: Tensor, config: Settings | None = None, state: Settings | None = None) -> tuple[Tensor, Tensor]:
    """Differential evolution, for which `x` gives only the size and type. Returns the best point and all losses.

    Settings: `maxFEs` (the number of calls of `feval`, required), `popsize` (10 for each parameter), `scaleFactor`
    (0.5), `crossoverRate` (0.9), `minRegion` (-30), `maxRegion` (30).
    """
    best, losses = _solve(
        "de", feval, x, _settings(config, "maxFEs popsize scaleFactor crossoverRate minRegion maxRegion")
    )
    return best, losses


def FistaLS(
    f: Callable[..., Any],
    g: Callable[[Tensor], float],
    pl: Callable[[Tensor, float], object],
    x: Tensor,
    params: Settings | None = None,
) -> tuple[Tensor, list[dict[str, Any]]]:
    """Minimise `f(x) + g(x)` from zero into `x`, where `f(x, "dx")` also gives its gradient and `pl(x, L)` applies
    the proximal map of `g` in place. Returns the solution and a record of each iteration.

    Settings: `L` (0.1, and updated), `Lstep` (1.5), `maxiter` (50), `maxline` (20), `errthres` (1e-4),
    `doFistaUpdate` (False), `verbose` (False).
    """
    found, history = _solve(
        "FistaLS", f, g, pl, x, _settings(params, "L Lstep maxiter maxline errthres doFistaUpdate verbose")
    )
    records = [dict(record.items()) for record in _listed(history)]
    if params is not None and records:
        params["L"] = records[-1]["L"]
    return found, records


def polyinterp(points: Tensor, low: float | None = None, high: float | None = None) -> float | tuple[float, float]:
    """The minimum of the polynomial through `points`, whose rows are a position, the value and the slope.

    With bounds, or more than two points, also the value there.
    """
    found: float | tuple[float, float] = _solve("polyinterp", points, low, high)
    return found


def checkgrad(feval: Objective, x: Tensor, eps: float = 1e-7) -> tuple[float, Tensor, Tensor]:
    """The relative distance of `feval`'s gradient from central differences, that gradient, and the differences."""
    distance, gradient, estimate = _solve("checkgrad", partial(evaluate, feval), x, eps)
    return distance, gradient, estimate
