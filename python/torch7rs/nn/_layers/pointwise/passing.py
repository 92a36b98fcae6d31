"""Layers that pass their input on, perhaps as a copy or with a changed gradient."""

from __future__ import annotations

import builtins
from typing import Any

import torch7rs._engine as t7
from torch7rs._engine import Tensor
from torch7rs._serial.objects import register_class
from torch7rs._text import printable
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, describe, wrong_shape, zeros_nested


@register_class("nn.Identity")
class Identity(Module):
    """Passes on a tensor or a list as it is."""

    def _forward(self, input: Value) -> Value:
        return input

    def lower(self, graph: Builder, input: Value) -> Value:
        return input

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return gradOutput


@register_class("nn.Contiguous")
class Contiguous(Module):
    """Passes on a tensor, copied if it is not contiguous."""

    def _forward(self, input: Tensor) -> Tensor:
        return input.new(input).contiguous()

    def lower(self, graph: Builder, input: Value) -> Value:
        return input.contiguous()

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._forward(gradOutput)


@register_class("nn.Copy")
class Copy(Module):
    """Copies a tensor of the type `intype` to one of `outtype`. With `dontCast`, `type()` leaves those as they are.

    It always copies, so `forceCopy` changes nothing.
    """

    def __init__(
        self, intype: str | None = None, outtype: str | None = None, forceCopy: bool = False, dontCast: bool = False
    ) -> None:
        super().__init__()
        default = Tensor().type()
        self._set(gradInput=Tensor().type(intype or default), output=Tensor().type(outtype or default))
        self._set(dontCast=bool(dontCast))

    def _forward(self, input: Tensor) -> Tensor:
        output: Tensor = self._fields["output"].new(input.shape)
        return output.copy(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return graph.cast(input, self._fields["output"]).clone()

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return input.new(input.shape).copy(gradOutput)

    def type(self, type: str | builtins.type[Tensor] | None = None, tensorCache: Any = None) -> Any:
        if type is None:
            return super().type()
        return self if self._fields.get("dontCast") else super().type(type, tensorCache)


@register_class("nn.GradientReversal", version=2)
class GradientReversal(Module):
    """Passes its input on, and multiplies the gradient by `-lambd`."""

    def __init__(self, lambd: float = 1) -> None:
        super().__init__()
        self.setLambda(lambd)

    def setLambda(self, lambd: float) -> None:
        """Set the factor by which the gradient is reversed."""
        self._fields["lambda"] = lambd

    def _forward(self, input: Tensor) -> Tensor:
        return input.new(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return t7.mul(gradOutput, -self._get("lambda", 1))


@register_class("nn.L1Penalty")
class L1Penalty(Module):
    """Passes its input on, and adds the gradient of `l1weight * sum(|x|)`, whose value it keeps in `loss`.

    Without `provideOutput`, that is the whole gradient.
    """

    def __init__(self, l1weight: float, sizeAverage: bool = False, provideOutput: bool = True) -> None:
        super().__init__()
        self._set(l1weight=l1weight, sizeAverage=bool(sizeAverage), provideOutput=provideOutput)

    def _strength(self, input: Tensor) -> float:
        return float(self._fields["l1weight"] / (input.nElement() if self._get("sizeAverage") else 1))

    def _forward(self, input: Tensor) -> Tensor:
        self._fields["loss"] = self._strength(input) * input.norm(1)
        return input

    def lower(self, graph: Builder, input: Value) -> Value:
        return input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        penalty = t7.sign(input).mul(self._strength(input))
        return penalty.add(gradOutput) if self._get("provideOutput", True) else penalty


@register_class("nn.TotalVariation")
class TotalVariation(Module):
    """Passes images on, and adds the gradient of `strength / 2` times the squared differences of neighbours.

    Each pixel outside the last row and column is compared with the one to its right and the one below.
    """

    _buffers = ("x_diff", "y_diff")

    def __init__(self, strength: float) -> None:
        super().__init__()
        self._set(strength=strength, x_diff=Tensor(), y_diff=Tensor())

    def _forward(self, input: Tensor) -> Tensor:
        return input

    def lower(self, graph: Builder, input: Value) -> Value:
        return input

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if input.dim() < 2 or min(input.shape[-2:]) < 2:
            raise wrong_shape(input, "(..., H, W) with at least 2 rows and columns")
        strength = self._fields["strength"]
        gradInput = input.new(input.shape).copy(gradOutput)
        head, tail = slice(None, -1), slice(1, None)
        for neighbour in ((..., head, tail), (..., tail, head)):
            difference = t7.add(input[..., head, head], -1, input[neighbour])
            gradInput[..., head, head].add(strength, difference)
            gradInput[neighbour].add(-strength, difference)
        return gradInput


@register_class("nn.ZeroGrad")
class ZeroGrad(Identity):
    """Passes its input on, and sends zeros back."""

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return zeros_nested(input)


@register_class("nn.PrintSize")
class PrintSize(Identity):
    """Passes its input on, and prints the shapes that go through in either direction."""

    def __init__(self, prefix: str = "PrintSize") -> None:
        super().__init__()
        self._set(prefix=prefix)

    def _shown(self, what: str, value: Value) -> Value:
        print(f"{printable(str(self._fields['prefix']))}:{what} {describe(value)}")
        return value

    def _forward(self, input: Value) -> Value:
        return self._shown("input", input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return input

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return self._shown("gradOutput", gradOutput)


@register_class("nn.Constant")
class Constant(Module):
    """Gives `value` whatever the input; once for each sample if the input has more than `nInputDim` dimensions."""

    _constants = ("value",)

    def __init__(self, value: float | Tensor, nInputDim: int | None = None) -> None:
        super().__init__()
        self._set(value=value if isinstance(value, Tensor) else Tensor([value]), nInputDim=nInputDim)

    def _repeated(self, value: Value, input: Value) -> Value:
        if self._get("nInputDim") is not None and input.dim() > self._fields["nInputDim"]:
            value = value.unsqueeze(0).expand(input.size(0), *value.shape)
        return value.clone()

    def _forward(self, input: Value) -> Value:
        return self._repeated(self._fields["value"], input)

    def lower(self, graph: Builder, input: Value) -> Value:
        return self._repeated(graph.constant(self._fields["value"]), input)

    def _backward(self, input: Value, gradOutput: Value) -> Value:
        return zeros_nested(input)
