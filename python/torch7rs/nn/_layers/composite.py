"""Layers that Torch7 assembles from others."""

from __future__ import annotations

import math

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.branches import ConcatTable
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value
from torch7rs.nn._layers.distances import Normalize
from torch7rs.nn._layers.pointwise.arithmetic import Add, CMul, MulConstant
from torch7rs.nn._layers.pointwise.passing import Identity
from torch7rs.nn._layers.pointwise.rectifiers import ReLU
from torch7rs.nn._layers.reductions import Mean
from torch7rs.nn._layers.shape import Replicate
from torch7rs.nn._layers.tables.arithmetic import CSubTable
from torch7rs.nn._layers.tables.structure import JoinTable


@register_class("nn.CReLU")
class CReLU(Module):
    """`ReLU` of `x` and of `-x`, joined along the first dimension of a sample of `nInputDims` dimensions."""

    def __init__(self, nInputDims: int, inplace: bool = False) -> None:
        super().__init__()
        self._set(nInputDims=nInputDims, inplace=bool(inplace))
        # Torch7 runs this layer through these.
        signs = ConcatTable().add(Identity()).add(MulConstant(-1))
        self._set_items("modules", [signs, JoinTable(2), ReLU(inplace)])

    def _planes(self, input: Tensor) -> int:
        return int(input.dim() == self._fields["nInputDims"] + 1)

    def _forward(self, input: Tensor) -> Tensor:
        return t7.cat([input, t7.neg(input)], self._planes(input)).cmax(0)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.relu(graph.concat([input, -input], self._planes(input)))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        positive, negative = gradOutput.chunk(2, self._planes(input))
        return kernels.step(input, 0, 0, positive).csub(kernels.step(t7.neg(input), 0, 0, negative))

    def __str__(self) -> str:
        return "CReLU()"


@register_class("nn.LayerNormalization")
class LayerNormalization(Sequential):
    """Standardises each vector of `nOutput` values by its own statistics, then scales and shifts it if `affine`."""

    def __init__(self, nOutput: int, bias: float = 0, eps: float = 1e-10, affine: bool = True) -> None:
        super().__init__()
        mean = Sequential().add(Mean(1, 1)).add(Replicate(nOutput, 1, 1))
        self.add(ConcatTable().add(Identity()).add(mean)).add(CSubTable())
        self.add(Normalize(2, eps)).add(MulConstant(math.sqrt(nOutput)))
        if affine:
            shift, gain = Add(nOutput), CMul(nOutput)
            shift.bias.fill(bias)
            gain.weight.fill(1)
            self.add(gain).add(shift)
