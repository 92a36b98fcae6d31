"""Weight normalisation: each row of a weight is a direction `v` times a length `g`."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import torch7rs._engine as t7
from torch7rs._engine import LongStorage, Tensor
from torch7rs._serial.objects import Table, register_class
from torch7rs.graph import Builder
from torch7rs.nn._containers.wrappers import Decorator
from torch7rs.nn._core.module import Module, uniform_bound
from torch7rs.nn._core.operands import across, rows
from torch7rs.nn._core.values import Value, axis, reshaped
from torch7rs.nn._layers.linear import Linear

if TYPE_CHECKING:
    from typing_extensions import Self


_WRAPPER_EPS = 1e-4  # what WeightNorm adds to each squared norm
_ROUNDING = {"torch.FloatTensor": 2e-6, "torch.DoubleTensor": 1e-14}  # by which our weight may differ from Torch7's


class _Normalized(Module):
    _learned = ("v", "g", "bias")

    def _norms(self) -> Tensor:
        """The length of each row of `v`, as a column."""
        raise NotImplementedError

    def _rows(self) -> Tensor:
        v: Tensor = self._fields["v"]
        return t7.cmul(v, across(t7.cdiv(self._fields["g"], self._norms()), v))

    def _kept_rows(self) -> Tensor:
        """The weight as it was last worked out, in the order of `v`."""
        raise NotImplementedError

    def _update_weight(self) -> None:
        raise NotImplementedError

    def _is_stale(self) -> bool:
        """A weight that is cleared, or right but for rounding, is not: a loaded file is saved as it was."""
        kept = self._kept_rows()
        if not (kept.dim() and self._fields["v"].isContiguous()):  # An expanded `v` could be of any size.
            return False
        right = self._rows()
        return not abs(right - reshaped(kept, *right.shape)).max() <= _ROUNDING[right.type()] * abs(right).max()

    def _before_saving(self) -> None:
        """In evaluation mode Torch7 trusts the saved weight."""
        with suppress(AttributeError, LookupError, TypeError, ValueError):  # A damaged layer is saved as it is.
            if self._get("train") is False and self._is_stale():
                self._update_weight()

    def _fields_to_save(self) -> Table:
        self._before_saving()
        return super()._fields_to_save()

    def _gradient(self, name: str) -> Tensor:
        # Torch7 leaves these in whatever shape its last step needed.
        return super()._gradient(name).resizeAs(self._fields[name])

    def _add_row_gradients(self, gradRows: Tensor, scale: float) -> None:
        v, norms = self._fields["v"], self._norms()
        of_lengths = t7.cmul(gradRows, v).sum(1).cdiv(norms)
        of_directions = t7.addcmul(gradRows, -1, v, across(t7.cdiv(of_lengths, norms), v))
        self._gradient("v").addcmul(scale, of_directions, across(t7.cdiv(self._fields["g"], norms), v))
        self._gradient("g").add(scale, of_lengths)


@register_class("nn.LinearWeightNorm")
class LinearWeightNorm(_Normalized, Linear):
    """A `Linear` that learns the direction and the length of each row of its weight apart."""

    def __init__(self, inputSize: int, outputSize: int, bias: bool = True, eps: float = 1e-16) -> None:
        self._add_parameter("v", outputSize, inputSize)
        self._add_parameter("g", outputSize, 1)
        self._set(inputSize=inputSize, outputSize=outputSize, eps=eps, norm=Tensor(), scale=Tensor())
        super().__init__(inputSize, outputSize, bias)
        self._set(gradWeight=None)

    def reset(self, stdv: float | None = None) -> Self:
        v = self._fields["v"]
        bound = uniform_bound(stdv, v.size(1))
        self.initFromWeight(v.new(v.shape).uniform(-bound, bound))
        if self._get("bias") is not None:
            self.bias.uniform(-bound, bound)
        return self

    def initFromWeight(self, weight: Tensor | None = None) -> Self:
        """Set `v` and `g` so that they give `weight`, by default the field of that name."""
        self._fields["v"].copy(self.weight if weight is None else weight)
        self._fields["g"].copy(self._norms())
        self.updateWeightMatrix()
        return self

    @staticmethod
    def fromLinear(linear: Linear) -> LinearWeightNorm:
        """A layer that computes what `linear` does."""
        layer = LinearWeightNorm(linear.weight.size(1), linear.weight.size(0), "bias" in linear).type(linear.type())
        if "bias" in linear:
            layer.bias.copy(linear.bias)
        return layer.initFromWeight(linear.weight)

    def toLinear(self) -> Linear:
        """A `Linear` that computes the same."""
        outputs, inputs = self._fields["v"].shape
        linear = Linear(inputs, outputs, "bias" in self).type(self.type())
        linear.weight.copy(self._rows())
        if "bias" in self:
            linear.bias.copy(self.bias)
        return linear

    def _norms(self) -> Tensor:
        norms: Tensor = self._fields["v"].norm(2, 1)
        return norms.cmax(self._fields["eps"])

    def updateWeightMatrix(self) -> None:
        """Bring the field `weight` up to date."""
        norm = self._norms()  # Torch7's backward pass reads `norm` and `scale`.
        self._set(weight=self._rows(), norm=norm, scale=t7.cdiv(self._fields["g"], norm))

    _update_weight = updateWeightMatrix

    def _kept_rows(self) -> Tensor:
        return self.weight

    def evaluate(self) -> Self:
        self.updateWeightMatrix()
        return super().evaluate()

    def _forward(self, input: Tensor) -> Tensor:
        self.updateWeightMatrix()
        return super()._forward(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        v = graph.constant(self._fields["v"])
        rows(input, v.size(1))
        norms = graph.clamp(graph.norm(v, 2, 1), self._fields["eps"])
        return graph.linear(input, v * (graph.constant(self._fields["g"]) / norms), self._get("bias"))

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        self._add_row_gradients(t7.mm(rows(gradOutput).t(), rows(input)), scale)
        if self._get("bias") is not None:
            self._gradient("bias").add(scale, rows(gradOutput).sum(0))

    def __str__(self) -> str:
        return f"{self._label}({self._fields['inputSize']} -> {self._fields['outputSize']}){self._bias_note()}"


@register_class("nn.WeightNorm")
class WeightNorm(_Normalized, Decorator):
    """Runs `module` with a weight whose slices along `outputDim` learn their direction and length apart.

    The parameters are drawn anew, and the bias is zeroed.
    """

    def __init__(self, module: Module, outputDim: int = 1) -> None:
        super().__init__(module)
        if "weight" not in module:
            raise TypeError(f"nn.WeightNorm needs a module with a weight, not {module._label}")
        shape, dim = module.weight.shape, axis(module.weight, outputDim)
        count, length = shape[dim], math.prod(shape) // shape[dim]
        self._set(outputDim=outputDim, otherDims=length, weightSize=LongStorage(list(shape)))
        self._set(viewIn=LongStorage([count, length]), viewOut=LongStorage([count, *shape[:dim], *shape[dim + 1 :]]))
        self._set(bias=module._get("bias"), gradBias=module._get("gradBias"), _norm=Tensor(count), _scale=Tensor(count))
        self._add_parameter("v", count, length)
        self._add_parameter("g", count, 1)
        self.type(module.type()).resetInit()

    # The parameters are this module's own, and the inner weight follows from them.
    parameters = Module.parameters
    gradParameters = Module.gradParameters
    zeroGradParameters = Module.zeroGradParameters
    updateParameters = Module.updateParameters
    accUpdateGradParameters = Module.accUpdateGradParameters

    def share(self, other: Module, *names: str) -> Self:
        """Make the fields `names` views of those of `other`. "weight" stands for `v` and `g`."""
        meanings = {"weight": ("v", "g"), "gradWeight": ("gradV", "gradG")}
        return Module.share(self, other, *(field for name in names for field in meanings.get(name, [name])))

    def _named_children(self) -> list[tuple[str, Any]]:
        return []

    def resetInit(self) -> None:
        """Draw the parameters anew."""
        v = self._fields["v"]
        self._fields["g"].copy(v.normal(0, math.sqrt(2 / v.size(1))).norm(2, 1))
        if self._get("bias") is not None:
            self.bias.zero()
        self.updateWeight()

    def reset(self, stdv: float | None = None) -> Self:
        self.resetInit()
        return self

    def _norms(self) -> Tensor:
        v: Tensor = self._fields["v"]
        return t7.cmul(v, v).sum(1).add(_WRAPPER_EPS).sqrt()

    def _by_output(self, weight: Tensor) -> Tensor:
        """A view with `outputDim` first."""
        dim = axis(weight, self._get("outputDim", 1))
        return weight.permute(dim, *range(dim), *range(dim + 1, weight.dim()))

    def updateWeight(self) -> None:
        """Bring the inner module's weight up to date. Torch7's files hold none."""
        weight = self._fields["v"].new(*self._get("weightSize", self._fields["viewOut"]))
        self._by_output(weight).copy(self._rows())
        self._inner()["weight"] = weight
        if "weight" in self:  # An early Torch7's second name for the inner one. Without it, Torch7 makes both anew.
            self._set(weight=None, gradWeight=None, weightSize=LongStorage(list(weight.shape)))

    _update_weight = updateWeight

    def _kept_rows(self) -> Tensor:
        return self._by_output(self._inner()["weight"])

    def _forward(self, input: Value) -> Value:
        self.updateWeight()
        return super()._forward(input)

    def lower(self, graph: Builder, input: Value) -> Value:
        self.updateWeight()
        graph.parameter(self._inner()["weight"])  # An export trains it in the place of `v` and `g`.
        return super().lower(graph, input)

    def accGradParameters(self, input: Value, gradOutput: Value, scale: float = 1) -> None:
        inner = self._inner()
        gradWeight = inner["gradWeight"] = t7.zeros_like(inner["weight"])
        kept = inner._get("gradBias")
        if self._get("bias") is not None:
            inner["gradBias"] = self._gradient("bias")
        try:
            super().accGradParameters(input, gradOutput, scale)
        finally:
            inner._set(gradBias=kept)
        self._add_row_gradients(reshaped(self._by_output(gradWeight), *self._fields["v"].shape), 1)
