"""The benchmark's networks, each written once over a kit of layers that torch7rs and PyTorch both supply."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from .inputs import Array

LEARNING_RATE = 0.01


class Torch7Kit:
    def __init__(self, t7: Any) -> None:
        self.t7, self.nn = t7, t7.nn
        self.linear, self.batch_norm = self.nn.Linear, self.nn.SpatialBatchNormalization

    def chain(self, *layers: Any) -> Any:
        container = self.nn.Sequential()
        for layer in layers:
            container.add(layer)
        return container

    def residual(self, body: Any, shortcut: Any) -> Any:
        branches = self.nn.ConcatTable().add(body).add(shortcut)
        return self.chain(branches, self.nn.CAddTable(True))

    def conv(self, planes: int, filters: int, size: int, stride: int = 1, pad: int = 0, bias: bool = True) -> Any:
        layer = self.nn.SpatialConvolution(planes, filters, size, size, stride, stride, pad, pad)
        return layer if bias else layer.noBias()

    def relu(self) -> Any:
        return self.nn.ReLU(True)

    def max_pool(self, size: int, stride: int, pad: int = 0) -> Any:
        return self.nn.SpatialMaxPooling(size, size, stride, stride, pad, pad)

    def average_pool(self, size: int) -> Any:
        return self.nn.SpatialAveragePooling(size, size, 1, 1)

    def flatten(self, features: int) -> Any:
        return self.nn.View(-1, features)

    def predictor(self, model: Any) -> Any:
        return self._initialised(model).evaluate().forward

    def differentiator(self, model: Any) -> Callable[[Any], Any]:
        """Runs forward, finds all gradients, and returns the input's."""
        model = self._initialised(model).training()
        gradient = cache(lambda shape: self.t7.tensor(_noise(shape)).float())

        def run(x: Any) -> Any:
            model.zeroGradParameters()
            return model.backward(x, gradient(tuple(model.forward(x).shape)))

        return run

    def trainer(self, model: Any, x: Any, labels: Any) -> Callable[[], float]:
        model = self._initialised(model).training()
        criterion, classes = self.nn.CrossEntropyCriterion().float(), labels + 1

        def step() -> float:
            model.zeroGradParameters()
            scores = model.forward(x)
            loss: float = criterion.forward(scores, classes)
            model.backward(x, criterion.backward(scores, classes))
            model.updateParameters(LEARNING_RATE)
            return loss

        return step

    def _initialised(self, model: Any) -> Any:
        _set_weights(np.asarray(parameter) for parameter in model.float().parameters())
        return model


class PyTorchKit:
    def __init__(self, torch: Any) -> None:
        self.torch, self.nn = torch, torch.nn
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

    def flatten(self, features: int) -> Any:
        return self.nn.Flatten()

    def predictor(self, model: Any) -> Any:
        return self.torch.inference_mode()(self._initialised(model).eval())

    def differentiator(self, model: Any) -> Callable[[Any], Any]:
        parameters = list(self._initialised(model).parameters())
        gradient = cache(lambda shape: self.torch.tensor(_noise(shape)))

        def run(x: Any) -> Any:
            y = model(x.requires_grad_())
            return self.torch.autograd.grad(y, [x, *parameters], gradient(tuple(y.shape)))[0]

        return run

    def trainer(self, model: Any, x: Any, labels: Any) -> Callable[[], float]:
        optimiser = self.torch.optim.SGD(self._initialised(model).parameters(), LEARNING_RATE)

        def step() -> float:
            optimiser.zero_grad()
            loss = self.nn.functional.cross_entropy(model(x), labels)
            loss.backward()
            optimiser.step()
            return float(loss.item())

        return step

    def _initialised(self, model: Any) -> Any:
        _set_weights(parameter.detach().numpy() for parameter in model.parameters())
        return model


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


def mlp(kit: Kit) -> Any:
    return kit.chain(kit.linear(784, 512), kit.relu(), kit.linear(512, 512), kit.relu(), kit.linear(512, 10))


def convnet(kit: Kit) -> Any:
    return kit.chain(
        *(kit.conv(1, 32, 5), kit.relu(), kit.max_pool(2, 2)),
        *(kit.conv(32, 64, 5), kit.relu(), kit.max_pool(2, 2)),
        *(kit.flatten(1024), kit.linear(1024, 256), kit.relu(), kit.linear(256, 10)),
    )


def wide_convolution(kit: Kit) -> Any:
    return kit.conv(64, 64, 3, pad=1)


def resnet18(kit: Kit) -> Any:
    def normalised_conv(planes: int, filters: int, size: int, stride: int) -> Any:
        return kit.chain(kit.conv(planes, filters, size, stride, size // 2, bias=False), kit.batch_norm(filters))

    def block(planes: int, filters: int) -> Any:
        stride = filters // planes
        body = kit.chain(
            normalised_conv(planes, filters, 3, stride), kit.relu(), normalised_conv(filters, filters, 3, 1)
        )
        shortcut = kit.nn.Identity() if stride == 1 else normalised_conv(planes, filters, 1, stride)
        return kit.chain(kit.residual(body, shortcut), kit.relu())

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return kit.chain(
        *(normalised_conv(3, 64, 7, 2), kit.relu(), kit.max_pool(3, 2, 1)),
        *map(block, widths, widths[1:]),
        *(kit.average_pool(7), kit.flatten(512), kit.linear(512, 1000)),
    )
