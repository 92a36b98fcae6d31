"""Limited-memory BFGS."""

from __future__ import annotations

from collections import deque

from torch7rs._engine import Tensor, add, mul
from torch7rs.optim._calling import Objective, Settings, check_fits, evaluate, setting, tables

_LEAST_CURVATURE = 1e-10
_SETTINGS = "maxIter maxEval tolFun tolX nCorrection learningRate lineSearch lineSearchOptions verbose"


class _Curvature:
    """The latest moves and the changes of gradient they caused, which stand for the inverse Hessian."""

    def __init__(self, state: Settings, capacity: int) -> None:
        # Torch7's names are the wrong way round: its "dirs" are the moves and its "stps" the changes.
        self.moves: deque[Tensor] = deque(setting(state, "old_dirs", ()), capacity)
        self.changes: deque[Tensor] = deque(setting(state, "old_stps", ()), capacity)
        self.scale: float = setting(state, "Hdiag", 1)

    def store(self, state: Settings) -> None:
        state.update(old_dirs=list(self.moves), old_stps=list(self.changes), Hdiag=self.scale)

    def observe(self, move: Tensor, change: Tensor) -> None:
        curvature = change.dot(move)
        if curvature > _LEAST_CURVATURE:
            self.moves.append(move)
            self.changes.append(change)
            self.scale = curvature / change.dot(change)

    def descent(self, gradient: Tensor) -> Tensor:
        """Minus the inverse Hessian times `gradient`, by the two-loop recursion."""
        direction = mul(gradient, -1)
        unwound = []
        for move, change in zip(reversed(self.moves), reversed(self.changes), strict=True):
            rho = 1 / change.dot(move)
            alpha = move.dot(direction) * rho
            direction.add(-alpha, change)
            unwound.append((move, change, rho, alpha))
        direction.mul(self.scale)
        for move, change, rho, alpha in reversed(unwound):
            direction.add(alpha - change.dot(direction) * rho, move)
        return direction


def lbfgs(
    feval: Objective, x: Tensor, config: Settings | None = None, state: Settings | None = None
) -> tuple[Tensor, list[float], int]:
    """Up to `maxIter` steps of L-BFGS. Returns `x`, the losses on the way, and the number of calls of `feval`.

    Settings: `maxIter` (20), `maxEval` (1.25 times that), `tolFun` (1e-5), `tolX` (1e-9), `nCorrection` (100),
    `learningRate` (1), `lineSearch` (none, or `optim.lswolfe`), `lineSearchOptions`, `verbose` (False).
    """
    config, state = tables(config, state, _SETTINGS)
    line_search = config.get("lineSearch")
    if line_search is not None and not callable(line_search):
        raise TypeError(f"lineSearch must be a function such as optim.lswolfe, got a {type(line_search).__name__}")
    if state.get("d") is not None:
        check_fits(state["d"], x, "the state's 'd'")
    most_steps = int(setting(config, "maxIter", 20))
    most_calls = setting(config, "maxEval", most_steps * 1.25)
    flat, tiny = setting(config, "tolFun", 1e-5), setting(config, "tolX", 1e-9)
    curvature = _Curvature(state, int(setting(config, "nCorrection", 100)))

    loss, gradient = evaluate(feval, x)
    losses, calls, steps = [loss], 1, 0
    state["nIter"] = setting(state, "nIter", 0)
    reason = "the gradient is below tolFun" if gradient.norm(1) <= flat else None
    while reason is None and steps < most_steps:
        steps += 1
        length = setting(config, "learningRate", 1)
        if state.get("t") is None:
            length *= min(1, 1 / gradient.norm(1))
        else:
            curvature.observe(mul(state["d"], state["t"]), add(gradient, -1, state["g_old"]))
        direction = curvature.descent(gradient)
        curvature.store(state)
        state.update(nIter=state["nIter"] + 1, d=direction, g_old=gradient.clone(), f_old=loss)
        slope = gradient.dot(direction)
        if slope > -tiny:
            reason = "the slope is below tolX"
            break

        if line_search is not None:
            options = config.get("lineSearchOptions")
            loss, gradient, x, length, searched = line_search(
                feval, x, length, direction, loss, gradient, slope, options
            )
            losses.append(loss)
            calls += searched
        else:
            x.add(length, direction)
            # The next call starts by evaluating, perhaps on another batch, so the last step does not.
            if steps < most_steps:
                loss, gradient = evaluate(feval, x)
                losses.append(loss)
                calls += 1
        state["t"] = length

        if steps == most_steps:
            break
        if calls >= most_calls:
            reason = "reached maxEval"
        elif gradient.norm(1) <= flat:
            reason = "the gradient is below tolFun"
        elif direction.norm(1) * abs(length) <= tiny or abs(loss - state["f_old"]) < tiny:
            reason = "the progress is below tolX"

    state["funcEval"] = setting(state, "funcEval", 0) + calls
    if config.get("verbose"):
        print(f"<optim.lbfgs> {reason or 'reached maxIter'}")
    return x, losses, calls
