"""Connection tables for `SpatialConvolutionMap`: a row (input plane, output plane) for each filter, counted from 1."""

from __future__ import annotations

from torch7rs._engine import Tensor, randperm

__all__ = ["full", "oneToOne", "random"]


def full(nin: int, nout: int) -> Tensor:
    """Every input plane to every output plane."""
    return Tensor([[source, target] for target in range(1, nout + 1) for source in range(1, nin + 1)])


def oneToOne(nfeat: int) -> Tensor:
    """Each plane to the one of the same number."""
    return Tensor([[plane, plane] for plane in range(1, nfeat + 1)])


def random(nin: int, nout: int, nto: int) -> Tensor:
    """`nto` different input planes to each output plane, dealt from a shuffled deck."""
    if not 1 <= nto <= nin:
        raise ValueError(f"nto must be from 1 to nin, {nin}, not {nto}")
    rows = []
    deck, dealt = randperm(nin).tolist(), 0
    for target in range(1, nout + 1):
        rows += [[source + 1, target] for source in deck[dealt : dealt + nto]]
        dealt += nto
        if dealt + nto > nin:
            deck, dealt = randperm(nin).tolist(), 0
    return Tensor(rows)
