"""Fully connected layers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch7rs._engine import Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.container import Sequential
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import rows
from torch7rs.nn._core.values import Value, wrong_shape
from torch7rs.nn._layers.reductions import Max
from torch7rs.nn._layers.shape import View

if TYPE_CHECKING:
    from typing_extensions import Self


class Biased(Module):
    """A layer with a `weight` and an optional `bias`."""

    def noBias(self) -> Self:
        """Remove the bias, and return the layer."""
        self._set(bias=None, gradBias=None)
        return self

    def _bias_note(self) -> str:
        return " without bias" if self._get("bias") is None else ""


@register_class("nn.Linear")
class Linear(Biased):
    """`weight @ x + bias`, for a vector or for each row of a matrix."""

    _buffers = ("addBuffer",)

    def __init__(self, inputSize: int, outputSize: int, bias: bool = True) -> None:
        super().__init__()
        self._add_parameter("weight", outputSize, inputSize)
        if bias:
            self._add_parameter("bias", outputSize)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["weight"].size(1))

    def _forward(self, input: Tensor) -> Tensor:
        fields = self._fields
        weight: Tensor = fields["weight"]
        width = weight.size(1)
        if not 1 <= input.dim() <= 2 or input.size(-1) != width:
            raise wrong_shape(input, f"({width},) or (N, {width})")
        return kernels.linear(weight, input, fields.get("bias"))

    def lower(self, graph: Builder, input: Value) -> Value:
        weight = self._fields["weight"]
        rows(input, weight.size(1))
        return graph.linear(input, weight, self._fields.get("bias"))

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor | None:
        weight: Tensor = self._fields["weight"]
        dims = input.dim()
        wanted = (weight.size(0),) if dims == 1 else (input.size(0), weight.size(0))
        if gradOutput.dim() != dims or gradOutput.size(0) != wanted[0] or gradOutput.size(-1) != wanted[-1]:
            raise wrong_shape(gradOutput, str(wanted), "a gradOutput")
        return None if self._skips_gradInput() else kernels.linear_grad(gradOutput, weight)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        kernels.linear_accumulate(input, gradOutput, scale, self._gradient("weight"), self._optional_gradient("bias"))

    def __str__(self) -> str:
        weight = self._fields["weight"]
        return f"{self._label}({weight.size(1)} -> {weight.size(0)}){self._bias_note()}"


@register_class("nn.Maxout")
class Maxout(Sequential):
    """The largest of `maxoutNumber` linear maps, for each output."""

    def __init__(self, inputSize: int, outputSize: int, maxoutNumber: int, preprocess: Module | None = None) -> None:
        super().__init__()
        self.add(Linear(inputSize, outputSize * maxoutNumber))
        self.add(View(maxoutNumber, outputSize).setNumInputDims(1))
        if preprocess is not None:
            self.add(preprocess)
        self.add(Max(1, 2))
