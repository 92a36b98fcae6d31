"""Element-wise arithmetic: fixed functions, constants, and learned scales and shifts."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import torch7rs._engine as t7
from torch7rs._engine import LongStorage, Tensor
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder, Variable
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.operands import shaped_like, sizes_from, sum_to
from torch7rs.nn._core.values import Value, example_of, reshaped, wrong_shape
from torch7rs.nn._layers.pointwise.rectifiers import InPlaceModule

if TYPE_CHECKING:
    from typing_extensions import Self


@register_class("nn.Abs")
class Abs(Module):
    """`|x|`."""

    def _forward(self, input: Tensor) -> Tensor:
        return t7.abs(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return abs(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.abs_grad(input, gradOutput)


@register_class("nn.Exp")
class Exp(Module):
    """`exp(x)`."""

    def _forward(self, input: Tensor) -> Tensor:
        return t7.exp(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.exp(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.exp(input).cmul(gradOutput)


@register_class("nn.Log")
class Log(Module):
    """`log(x)`."""

    def _forward(self, input: Tensor) -> Tensor:
        return t7.log(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.log(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.cinv(input).cmul(gradOutput)


@register_class("nn.Square")
class Square(Module):
    """`x * x`."""

    def _forward(self, input: Tensor) -> Tensor:
        return t7.cmul(input, input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input * input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.mul(input, 2).cmul(gradOutput)


@register_class("nn.Sqrt")
class Sqrt(Module):
    """The square root, whose slope at 0 is taken as 0. As in Torch7, `eps` is kept but not used."""

    def __init__(self, eps: float = 0) -> None:
        super().__init__()
        self._set(eps=eps)

    def _forward(self, input: Tensor) -> Tensor:
        return t7.sqrt(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.sqrt(input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return kernels.sqrt_grad(t7.sqrt(input), gradOutput)


@register_class("nn.Power")
class Power(Module):
    """`x` to the power `p`."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self._set(pow=p)

    def _forward(self, input: Tensor) -> Tensor:
        return t7.pow(input, self._fields["pow"])

    def lower(self, graph: Builder, input: Value) -> Value:
        return input ** self._fields["pow"]

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        p = self._fields["pow"]
        return t7.pow(input, p - 1).cmul(gradOutput).mul(p)


@register_class("nn.AddConstant")
class AddConstant(InPlaceModule):
    """Adds a number, or a vector along the last dimension. In place, the backward pass restores the input."""

    def __init__(self, constant: float | Tensor, inplace: bool = False) -> None:
        super().__init__()
        self._set(constant_scalar=constant, inplace=bool(inplace))

    def _constant(self, input: Tensor) -> Any:
        constant = self._fields["constant_scalar"]
        return _expanded(constant, input) if isinstance(constant, Tensor) else constant

    def _forward(self, input: Tensor) -> Tensor:
        return self._destination(input).add(input, self._constant(input))

    def lower(self, graph: Builder, input: Value) -> Value:
        constant = self._fields["constant_scalar"]
        return self._written(
            input, input + (_broadcasting(constant, input) if isinstance(constant, Tensor) else constant)
        )

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self._fields.get("inplace"):  # the layer before may need its output
            input.csub(self._constant(input))
        return shaped_like(gradOutput, input)


@register_class("nn.MulConstant")
class MulConstant(InPlaceModule):
    """Multiplies by a number. In place, the backward pass restores the input."""

    def __init__(self, constant: float, inplace: bool = False) -> None:
        super().__init__()
        self._set(constant_scalar=constant, inplace=bool(inplace))

    def _forward(self, input: Tensor) -> Tensor:
        return self._destination(input).mul(input, self._fields["constant_scalar"])

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._written(input, input * self._fields["constant_scalar"])

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        constant = self._fields["constant_scalar"]
        if self._fields.get("inplace") and constant:  # the layer before may need its output
            input.div(constant)
        return t7.mul(gradOutput, constant)


def _alignment(parameter: Tensor, input: Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A shape for `parameter` and one for `input`, such that the first expands to the second."""
    count, total = parameter.nElement(), input.nElement()
    if count in (1, total):
        return (count,), (total,)
    if parameter.dim() == input.dim():
        if all(size in (1, full) for size, full in zip(parameter.shape, input.shape, strict=True)):
            return parameter.shape, input.shape
    elif total and count * input.size(0) == total:
        return (1, count), (input.size(0), count)
    raise wrong_shape(input, f"{tuple(parameter.shape)} or a batch of those")


def _expanded(parameter: Tensor, input: Tensor) -> Tensor:
    """`parameter` repeated so that its elements pair up with those of `input`."""
    small, large = _alignment(parameter, input)
    return reshaped(parameter, *small).expand(*large)


def _broadcasting(parameter: Tensor, input: Variable) -> Tensor:
    """`parameter` in a shape that broadcasts as `_expanded` repeats it, and to a batch of any size where it can."""
    given = example_of(input)
    small, large = _alignment(parameter, given)
    if parameter.nElement() == 1:
        return reshaped(parameter, 1)
    if len(large) == parameter.dim() == input.dim() and small == parameter.shape:
        return parameter
    return reshaped(parameter, *given.shape[parameter.nElement() == prod(given.shape[1:]) :])


def _collected(terms: Tensor, parameter: Tensor) -> Tensor:
    """The gradient of `_expanded`."""
    small, large = _alignment(parameter, terms)
    return sum_to(reshaped(terms, *large), small)


class _Shift(Module):
    def _forward(self, input: Tensor) -> Tensor:
        return t7.add(input, _expanded(self._fields["bias"], input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return input + _broadcasting(self._fields["bias"], input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return shaped_like(gradOutput, input)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        self._gradient("bias").add(scale, _collected(reshaped(gradOutput, *input.shape), self._fields["bias"]))


@register_class("nn.Add")
class Add(_Shift):
    """Adds a learned bias of `inputSize` to a sample or to each of a batch; with `scalar`, one learned number."""

    def __init__(self, inputSize: Any, scalar: bool = False) -> None:
        super().__init__()
        self._set(scalar=bool(scalar), _ones=t7.ones(1))
        self._add_parameter("bias", *([1] if scalar else sizes_from([inputSize])))
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["bias"].size(0))


@register_class("nn.CAdd")
class CAdd(_Shift):
    """Adds a learned bias of the given sizes, repeated along sizes of 1 or over a batch."""

    _buffers = ("_output", "_bias", "_expand", "_repeat", "_gradBias", "_gradOutput")

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self._set(size=LongStorage(sizes_from(size)))
        self._add_parameter("bias", *self._fields["size"])
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["bias"].nElement())


class _Scale(Module):
    def reset(self, stdv: float | None = None) -> Self:
        return self._reset_uniform(stdv, self._fields["weight"].nElement())

    def _forward(self, input: Tensor) -> Tensor:
        return t7.cmul(input, _expanded(self._fields["weight"], input))

    def lower(self, graph: Builder, input: Value) -> Value:
        return input * _broadcasting(self._fields["weight"], input)

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._forward(reshaped(gradOutput, *input.shape))

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        self._gradient("weight").add(scale, _collected(t7.cmul(input, gradOutput), self._fields["weight"]))


@register_class("nn.Mul")
class Mul(_Scale):
    """Multiplies by one learned number."""

    def __init__(self) -> None:
        super().__init__()
        self._add_parameter("weight", 1)
        self.reset()


@register_class("nn.CMul")
class CMul(_Scale):
    """Multiplies by a learned weight of the given sizes, repeated along sizes of 1 or over a batch."""

    _buffers = ("_input", "_output", "_weight", "_expand", "_repeat", "_sum", "_gradWeight")

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self._set(size=LongStorage(sizes_from(size)))
        self._add_parameter("weight", *self._fields["size"])
        self.reset()
