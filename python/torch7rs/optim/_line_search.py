"""A line search for the strong Wolfe conditions (Nocedal and Wright, Numerical Optimization, section 3.5)."""

from __future__ import annotations

import math
from typing import NamedTuple

from torch7rs._engine import Tensor
from torch7rs.optim._calling import Objective, Settings, evaluate, setting, tables

_MARGIN = 0.1  # the share of a bracket, at either end, in which a trial makes too little progress


class _Trial(NamedTuple):
    length: float
    loss: float
    slope: float
    gradient: Tensor


def _cubic_minimum(a: _Trial, b: _Trial) -> float | None:
    """Where the cubic with the losses and slopes of both trials has its local minimum, if it has one."""
    left, right = (a, b) if a.length < b.length else (b, a)
    width = right.length - left.length
    bend = left.slope + right.slope - 3 * (right.loss - left.loss) / width
    discriminant = bend * bend - left.slope * right.slope
    if not 0 <= discriminant < math.inf:
        return None
    root = math.sqrt(discriminant)
    divisor = right.slope - left.slope + 2 * root
    return right.length - width * (right.slope + root - bend) / divisor if divisor else None


def _cubic_value(a: _Trial, b: _Trial, length: float) -> float:
    width = b.length - a.length
    u = (length - a.length) / width
    rise = b.loss - a.loss
    return a.loss + u * rise + u * (1 - u) * ((1 - u) * (width * a.slope - rise) - u * (width * b.slope - rise))


def _extrapolate(previous: _Trial, latest: _Trial) -> float:
    """The most promising length beyond two trials that both fell short."""
    shortest, longest = latest.length + 0.01 * (latest.length - previous.length), 10 * latest.length
    candidates = [shortest, longest]
    minimum = _cubic_minimum(previous, latest)
    if minimum is not None and shortest <= minimum <= longest:
        candidates.append(minimum)
    return min(candidates, key=lambda length: _cubic_value(previous, latest, length))


def _interpolate(a: _Trial, b: _Trial, stalled: bool) -> tuple[float, bool]:
    """The next length inside a bracket, and whether it hugs an end, which is allowed once in a row."""
    start, end = sorted((a.length, b.length))
    minimum = _cubic_minimum(a, b)
    length = (start + end) / 2 if minimum is None else minimum
    margin = _MARGIN * (end - start)
    if start + margin <= length <= end - margin:
        return length, False
    if start < length < end and not stalled:
        return length, True
    return min(max(length, start + margin), end - margin), False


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
    options, _ = tables(options, None, "c1 c2 tolX maxIter")
    c1, c2 = setting(options, "c1", 1e-4), setting(options, "c2", 0.9)
    tiny, retries = setting(options, "tolX", 1e-9), setting(options, "maxIter", 20)
    origin, calls = x.clone(), 0

    def attempt(length: float) -> _Trial:
        nonlocal calls
        calls += 1
        loss, gradient = evaluate(feval, x.add(origin, length, d))
        # feval usually returns one tensor over and over, so the gradient is copied.
        return _Trial(length, math.inf if math.isnan(loss) else loss, gradient.dot(d), gradient.clone())

    def overshoots(trial: _Trial) -> bool:
        return bool(trial.loss > f + c1 * trial.length * gtd)

    def flat_enough(trial: _Trial) -> bool:
        return bool(abs(trial.slope) <= -c2 * gtd)

    def narrow(a: _Trial, b: _Trial) -> _Trial:
        stalled = False
        while calls <= retries and a.length != b.length:
            best, other = (a, b) if a.loss <= b.loss else (b, a)
            length, stalled = _interpolate(a, b, stalled)
            trial = attempt(length)
            if overshoots(trial) or trial.loss >= best.loss:
                a, b = best, trial
            elif flat_enough(trial):
                return trial
            else:
                a, b = trial, best if trial.slope * (other.length - best.length) >= 0 else other
            if abs((a.length - b.length) * trial.slope) < tiny:
                break
        return a if a.loss <= b.loss else b

    def search() -> _Trial:
        start = previous = _Trial(0, f, gtd, g.clone())
        latest = attempt(t)
        while calls <= retries:
            if overshoots(latest) or (calls > 2 and latest.loss >= previous.loss):
                return narrow(previous, latest)
            if flat_enough(latest):
                return latest
            if latest.slope >= 0:
                return narrow(previous, latest)
            previous, latest = latest, attempt(_extrapolate(previous, latest))
        return start if start.loss <= latest.loss else latest

    found = search()
    return found.loss, found.gradient, x.add(origin, found.length, d), found.length, calls
