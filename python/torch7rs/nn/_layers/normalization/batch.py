"""Normalising each plane by the statistics of a batch, or of one sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from torch7rs._engine import Tensor, ones, zeros
from torch7rs._engine import nn as kernels
from torch7rs._serial.objects import register_class
from torch7rs.graph import Builder
from torch7rs.nn._core.module import Module
from torch7rs.nn._core.values import Value, reshaped, wrong_shape
from torch7rs.nn._layers.spatial.planes import PlaneModule

if TYPE_CHECKING:
    from typing_extensions import Self


class Statistics(NamedTuple):
    """What standardises each plane of a batch, `N x C x ...`."""

    mean: Tensor
    inverse_std: Tensor

    @staticmethod
    def of(x: Tensor, eps: float) -> Statistics:
        mean, variance = kernels.channel_moments(x)
        return Statistics(mean, _inverse_std(variance, eps))

    def _gain(self, weight: Tensor | None) -> Tensor:
        return self.inverse_std if weight is None else self.inverse_std.clone().cmul(weight)

    def normalize(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        return kernels.channel_affine(x, self.mean, self._gain(weight), x.new(x.size(1)) if bias is None else bias)

    def weight_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        products: Tensor = kernels.channel_dot(gradient, x, self.mean)
        return products.cmul(self.inverse_std)

    def input_gradient(self, x: Tensor, gradient: Tensor, weight: Tensor | None, *, are_own: bool = True) -> Tensor:
        """The gradient for `x`, whose own statistics these may be."""
        return kernels.batch_norm_grad(x, gradient, *self, are_own, weight, 1, None, None)


def _inverse_std(variance: Tensor, eps: float) -> Tensor:
    inverse = variance.clone().add(eps).rsqrt()
    # With no `eps`, a constant plane normalises to zero.
    return inverse if eps else inverse.maskedFill(variance.eq(0), 0)


@register_class("nn.BatchNormalization", version=2)
@register_class("cudnn.BatchNormalization", version=2)
class BatchNormalization(Module):
    """Standardises each feature of `N x nOutput` rows, then scales and shifts it unless `affine` is false.

    Training uses the batch's statistics, and moves the running ones toward them by `momentum`.
    Evaluation uses the running ones, and so does a batch that has a single value for each feature.
    """

    _axes: ClassVar[str] = ""
    _buffers = ("buffer", "buffer2", "centered", "std", "normalized", "_input", "_gradOutput", "save_mean", "save_std")
    _constants = ("running_mean", "running_var", "running_std")
    _has_modes = True

    def __init__(self, nOutput: int, eps: float = 1e-5, momentum: float = 0.1, affine: bool = True) -> None:
        super().__init__()
        if nOutput < 1:
            raise ValueError(f"{self._label}: nOutput must be at least 1, not {nOutput}")
        self._set(affine=affine, eps=eps, momentum=momentum, train=True)
        self._set(running_mean=zeros(nOutput), running_var=ones(nOutput))
        if affine:
            self._add_parameter("weight", nOutput)
            self._add_parameter("bias", nOutput)
            self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        if (weight := self._get("weight")) is not None:
            weight.uniform()
        if (bias := self._get("bias")) is not None:
            bias.zero()
        self._store_variance(self._fields["running_mean"].zero().clone().fill(1))
        return self

    def _is_old(self) -> bool:
        """Before version 2 the layer kept `running_std`, which is `1 / sqrt(variance + eps)`."""
        return "running_std" in self._fields and (self._version < 2 or "running_var" not in self._fields)

    def _eps(self) -> float:
        return float(self._get("eps", 1e-5))

    def _running_variance(self) -> Tensor:
        stored: Tensor = self._fields["running_std" if self._is_old() else "running_var"]
        return stored.clone().pow(-2).add(-self._eps()) if self._is_old() else stored

    def _store_variance(self, variance: Tensor) -> None:
        if self._is_old():
            self._fields["running_std"].copy(_inverse_std(variance, self._eps()))
        else:
            self._fields["running_var"].copy(variance)

    def _running_statistics(self) -> Statistics:
        fields = self._fields
        inverse_std = fields["running_std"] if self._is_old() else _inverse_std(fields["running_var"], self._eps())
        return Statistics(fields["running_mean"], inverse_std)

    def _batch(self, x: Tensor, what: str = "an input") -> Tensor:
        dims, planes = len(self._axes) + 2, self._fields["running_mean"].nElement()
        training = self._fields.get("train")
        batch = x.unsqueeze(0) if x.dim() == dims - 1 and not training else x
        if batch.dim() != dims or batch.size(1) != planes:
            hint = " when training" if training and x.dim() == dims - 1 else ""
            raise wrong_shape(x, f"({', '.join(['N', str(planes), *self._axes])}){hint}", what)
        return batch

    def _learns_from(self, x: Tensor) -> bool:
        return self._in_training() and x.nElement() > x.size(1)

    def _forward(self, input: Tensor) -> Tensor:
        x, fields = self._batch(input), self._fields
        weight, bias = fields.get("weight"), fields.get("bias")
        if not self._learns_from(x):
            return self._running_statistics().normalize(x, weight, bias)
        variance, momentum = self._running_variance(), self._get("momentum", 0.1)
        y, mean, inverse_std = kernels.batch_norm(
            x, fields["running_mean"], variance, True, momentum, self._eps(), weight, bias
        )
        self._store_variance(variance)
        self._set(save_mean=mean, save_std=inverse_std)
        return y

    def lower(self, graph: Builder, input: Value) -> Value:
        x, fields = input.unsqueeze(0) if input.dim() == len(self._axes) + 1 else input, self._fields
        statistics, affine = (
            (fields["running_mean"], self._running_variance()),
            (fields.get("weight"), fields.get("bias")),
        )
        self._batch(x)
        return graph.batch_norm(x, *statistics, *affine, self._eps(), self._get("momentum", 0.1))

    def _operands(self, input: Tensor, gradOutput: Tensor) -> tuple[Tensor, Tensor, Statistics]:
        x, gradient = self._batch(input), self._batch(gradOutput, "a gradOutput")
        if not gradient.isSameSizeAs(x):
            raise wrong_shape(gradOutput, str(tuple(x.shape)), "a gradOutput")
        if not self._learns_from(x):
            return x, gradient, self._running_statistics()
        mean = self._fields.get("save_mean")
        if mean is None or not mean.dim():
            raise ValueError("forward must run before backward")
        return x, gradient, Statistics(mean, self._fields["save_std"])

    def _backward(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        x, gradient, statistics = self._operands(input, gradOutput)
        gradInput = statistics.input_gradient(x, gradient, self._fields.get("weight"), are_own=self._learns_from(x))
        return gradInput.view(input.shape)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        x, gradient, statistics = self._operands(input, gradOutput)
        totals = self._optional_gradient("weight"), self._optional_gradient("bias")
        kernels.batch_norm_accumulate(x, gradient, *statistics, scale, *totals)

    def __str__(self) -> str:
        return f"{self._label} ({len(self._axes) + 2}D) ({self._fields['running_mean'].nElement()})"


@register_class("nn.SpatialBatchNormalization", version=2)
@register_class("cudnn.SpatialBatchNormalization", version=2)
class SpatialBatchNormalization(BatchNormalization):
    """`BatchNormalization` for each plane of `N x nOutput x H x W` images."""

    _axes = "HW"


@register_class("nn.VolumetricBatchNormalization")
@register_class("cudnn.VolumetricBatchNormalization")
class VolumetricBatchNormalization(BatchNormalization):
    """`BatchNormalization` for each plane of `N x nOutput x T x H x W` volumes."""

    _axes = "THW"


@register_class("nn.InstanceNormalization")
class InstanceNormalization(PlaneModule):
    """Standardises each plane of each image by its own statistics, in either mode, then scales and shifts it.

    It comes from fast-neural-style. The versions of AdaIN and texture_nets add `affine`, and AdaIN's `disabled`,
    with which the layer does nothing.
    """

    def __init__(self, nOutput: int, eps: float = 1e-5, *, affine: bool = True, disabled: bool = False) -> None:
        super().__init__()
        if isinstance(eps, bool):
            raise TypeError("nn.InstanceNormalization: the second argument is eps; give AdaIN's flag as disabled=")
        # Each of the three versions finds its own fields.
        self._set(nOutput=nOutput, eps=eps, affine=affine, disabled=disabled or None, prev_N=-1, prev_batch_size=-1)
        self._set(momentum=0, running_mean=zeros(nOutput), running_var=ones(nOutput))
        if affine:
            self._add_parameter("weight", nOutput)
            self._add_parameter("bias", nOutput)
            self._fields["weight"].uniform()

    def _planes(self) -> int:
        return int(self._fields["nOutput"])

    def _eps(self) -> float:
        return float(self._get("eps", 1e-5))

    def _tiled(self, name: str, x: Tensor) -> Tensor | None:
        parameter: Tensor | None = self._fields.get(name)
        return None if parameter is None else parameter.repeatTensor(x.size(0))

    def _compute(self, x: Tensor) -> Tensor:
        if self._get("disabled"):
            return x.clone()
        planes = one_sample(x)
        statistics = Statistics.of(planes, self._eps())
        return statistics.normalize(planes, self._tiled("weight", x), self._tiled("bias", x)).view(x.shape)

    def _lower_batch(self, graph: Builder, x: Value) -> Value:
        if self._get("disabled"):
            return x.clone()
        return graph.instance_norm(x, self._get("weight"), self._get("bias"), self._eps())

    def _input_gradient(self, x: Tensor, gradient: Tensor) -> Tensor:
        if self._get("disabled"):
            return gradient.clone()
        planes = one_sample(x)
        statistics = Statistics.of(planes, self._eps())
        return statistics.input_gradient(planes, one_sample(gradient), self._tiled("weight", x)).view(x.shape)

    def accGradParameters(self, input: Tensor, gradOutput: Tensor, scale: float = 1) -> None:
        if self._get("disabled") or self._get("weight") is None:
            return
        x, gradient = self._batches(input, gradOutput)
        planes = one_sample(x)
        by_plane = Statistics.of(planes, self._eps()).weight_gradient(planes, one_sample(gradient))
        self._gradient("weight").add(scale, by_plane.view(x.size(0), -1).sum(0))
        self._gradient("bias").add(scale, kernels.channel_sum(gradient))


def one_sample(x: Tensor) -> Tensor:
    """A batch as a single sample that has all its planes."""
    return reshaped(x, 1, x.size(0) * x.size(1), -1)
