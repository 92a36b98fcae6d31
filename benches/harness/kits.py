"""The layers that torch7rs and PyTorch both supply, and how each predicts and trains."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from .inputs import Array


class Torch7Kit:
    def __init__(self, t7: Any) -> None:
        self.t7, self.nn = t7, t7.nn
        self.linear, self.batch_norm, self.chain = self.nn.Linear, self.nn.SpatialBatchNormalization, self.nn.Sequential

    def residual(self, body: Any, shortcut: Any) -> Any:
        branches = self.nn.ConcatTable().add(body).add(shortcut)
        return self.chain(branches, self.nn.CAddTable(True))

    def conv(self, planes: int, filters: int, size: int, stride: int = 1, pad: int = 0, bias: bool = True) -> Any:
        layer = self.nn.SpatialConvolution(planes, filters, size, size, stride, stride, pad, pad)
        return layer if bias else layer.noBias()

    def relu(self) -> Any:
        return self.nn.ReLU(True)

    def leaky_relu(self, slope: float) -> Any:
        return self.nn.LeakyReLU(slope, True)

    def full_conv(self, planes: int, filters: int, size: int, stride: int, pad: int, extra: int = 0) -> Any:
        return self.nn.SpatialFullConvolution(planes, filters, size, size, stride, stride, pad, pad, extra, extra)

    def max_pool(self, size: int, stride: int, pad: int = 0) -> Any:
        return self.nn.SpatialMaxPooling(size, size, stride, stride, pad, pad)

    def average_pool(self, size: int) -> Any:
        return self.nn.SpatialAveragePooling(size, size, 1, 1)

    def flatten(self, features: int) -> Any:
        return self.nn.View(-1, features)

    def predictor(self, model: Any) -> Any:
        return self.t7.nn.compile(self._initialised(model))

    def differentiator(self, model: Any) -> Callable[[Any], Any]:
        """Runs forward, finds all gradients, and returns the first weight's."""
        model = self._initialised(model).training()
        first = model.gradParameters()[0]
        gradient = cache(lambda shape: self.t7.tensor(_noise(shape)).float())

        def run(x: Any) -> Any:
            model.zeroGradParameters()
            model.backward(x, gradient(tuple(model.forward(x).shape)))
            return first

        return run

    def _initialised(self, model: Any) -> Any:
        _set_weights(np.asarray(parameter) for parameter in model.float().parameters())
        return model


class PyTorchKit:
    def __init__(self, torch: Any, channels_last: bool = False) -> None:
        self.torch, self.nn = torch, torch.nn
        self.layout = torch.channels_last if channels_last else torch.contiguous_format
        self.linear, self.batch_norm, self.chain = self.nn.Linear, self.nn.BatchNorm2d, self.nn.Sequential
        self.max_pool, self.average_pool = self.nn.MaxPool2d, self.nn.AvgPool2d

    def residual(self, body: Any, shortcut: Any) -> Any:
        block = self.nn.ModuleList([body, shortcut])
        block.forward = lambda x: body(x).add_(shortcut(x))
        return block

    def conv(self, planes: int, filters: int, size: int, stride: int = 1, pad: int = 0, bias: bool = True) -> Any:
        return self.nn.Conv2d(planes, filters, size, stride, pad, bias=bias)

    def relu(self) -> Any:
        return self.nn.ReLU(inplace=True)

    def leaky_relu(self, slope: float) -> Any:
        return self.nn.LeakyReLU(slope, inplace=True)

    def full_conv(self, planes: int, filters: int, size: int, stride: int, pad: int, extra: int = 0) -> Any:
        return self.nn.ConvTranspose2d(planes, filters, size, stride, pad, extra)

    def flatten(self, features: int) -> Any:
        return self.nn.Flatten()

    def predictor(self, model: Any) -> Any:
        return self.torch.inference_mode()(self.evaluating(model))

    def laid_out(self, x: Any) -> Any:
        return x.contiguous(memory_format=self.layout) if x.dim() == 4 else x

    def evaluating(self, model: Any) -> Any:
        return self._initialised(model).eval()

    def differentiator(self, model: Any) -> Callable[[Any], Any]:
        parameters = list(self._initialised(model).parameters())
        gradient = cache(lambda shape: self.laid_out(self.torch.tensor(_noise(shape))))

        def run(x: Any) -> Any:
            y = model(x.requires_grad_())
            return self.torch.autograd.grad(y, [x, *parameters], gradient(tuple(y.shape)))[1]

        return run

    def _initialised(self, model: Any) -> Any:
        _set_weights(parameter.detach().numpy() for parameter in model.parameters())
        return model.to(memory_format=self.layout)


Kit = Torch7Kit | PyTorchKit


def _noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def _set_weights(parameters: Iterable[Array]) -> None:
    """The same weights for both libraries, scaled so that activations neither vanish nor explode."""
    rng = np.random.default_rng(0)
    for values in parameters:
        if values.ndim == 1:
            values[...] = rng.uniform(0, 0.5, values.shape)
        else:
            values[...] = rng.normal(0, (len(values) / values.size) ** 0.5, values.shape)
