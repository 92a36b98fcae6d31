"""The benchmark's networks, each written once over a kit of layers."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from .kits import Kit


def mlp(kit: Kit) -> Any:
    return kit.chain(kit.linear(784, 512), kit.relu(), kit.linear(512, 512), kit.relu(), kit.linear(512, 10))


def wide_convolution(kit: Kit) -> Any:
    return kit.conv(64, 64, 3, pad=1)


def _normalised(kit: Kit, planes: int, filters: int, size: int, stride: int = 1) -> Any:
    return kit.chain(kit.conv(planes, filters, size, stride, size // 2, bias=False), kit.batch_norm(filters))


def _block(kit: Kit, planes: int, filters: int, stride: int, bottleneck: bool) -> Any:
    if bottleneck:
        inner = filters // 4
        body = [_normalised(kit, planes, inner, 1), kit.relu(), _normalised(kit, inner, inner, 3, stride), kit.relu()]
        body.append(_normalised(kit, inner, filters, 1))
    else:
        body = [_normalised(kit, planes, filters, 3, stride), kit.relu(), _normalised(kit, filters, filters, 3)]
    shortcut = kit.nn.Identity() if planes == filters else _normalised(kit, planes, filters, 1, stride)
    return kit.chain(kit.residual(kit.chain(*body), shortcut), kit.relu())


def _stages(kit: Kit, planes: int, depths: dict[int, int], bottleneck: bool = False) -> list[Any]:
    """So many blocks of each width. Each stage but the first starts by halving the planes."""
    blocks: list[Any] = []
    for filters, depth in depths.items():
        for nth in range(depth):
            blocks.append(_block(kit, planes, filters, 2 if blocks and not nth else 1, bottleneck))
            planes = filters
    return blocks


def _imagenet_resnet(kit: Kit, depths: dict[int, int], bottleneck: bool) -> Any:
    return kit.chain(
        *(_normalised(kit, 3, 64, 7, 2), kit.relu(), kit.max_pool(3, 2, 1)),
        *_stages(kit, 64, depths, bottleneck),
        *(kit.average_pool(7), kit.flatten(max(depths)), kit.linear(max(depths), 1000)),
    )


def resnet18(kit: Kit) -> Any:
    return _imagenet_resnet(kit, {64: 2, 128: 2, 256: 2, 512: 2}, False)


def resnet50(kit: Kit) -> Any:
    return _imagenet_resnet(kit, {256: 3, 512: 4, 1024: 6, 2048: 3}, True)


def resnet20(kit: Kit) -> Any:
    head = (kit.average_pool(8), kit.flatten(64), kit.linear(64, 10))
    return kit.chain(_normalised(kit, 3, 16, 3), kit.relu(), *_stages(kit, 16, {16: 3, 32: 3, 64: 3}), *head)


def vgg16_features(kit: Kit) -> Any:
    layers, planes = [], 3
    for filters, depth in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(depth):
            layers += [kit.conv(planes, filters, 3, pad=1), kit.relu()]
            planes = filters
        layers.append(kit.max_pool(2, 2))
    return kit.chain(*layers)


def style_transfer(kit: Kit) -> Any:
    layers = [_normalised(kit, 3, 16, 9), kit.relu()]
    for planes in (16, 32):
        layers += [_normalised(kit, planes, 2 * planes, 3, 2), kit.relu()]
    for _ in range(5):
        body = kit.chain(_normalised(kit, 64, 64, 3), kit.relu(), _normalised(kit, 64, 64, 3))
        layers.append(kit.residual(body, kit.nn.Identity()))
    for filters in (32, 16):
        layers += [kit.full_conv(2 * filters, filters, 3, 2, 1, 1), kit.batch_norm(filters), kit.relu()]
    return kit.chain(*layers, kit.conv(16, 3, 9, pad=4), kit.nn.Tanh())


def upscaler(kit: Kit) -> Any:
    widths = pairwise([3, 32, 32, 64, 64, 128, 128, 3])
    layers = [layer for planes, filters in widths for layer in (kit.conv(planes, filters, 3), kit.leaky_relu(0.1))]
    return kit.chain(*layers[:-1])


def dcgan_generator(kit: Kit) -> Any:
    layers = [kit.full_conv(100, 512, 4, 1, 0)]
    for planes, filters in pairwise([512, 256, 128, 64, 3]):
        layers += [kit.batch_norm(planes), kit.relu(), kit.full_conv(planes, filters, 4, 2, 1)]
    return kit.chain(*layers, kit.nn.Tanh())


def dcgan_discriminator(kit: Kit) -> Any:
    layers = [kit.conv(3, 64, 4, 2, 1), kit.leaky_relu(0.2)]
    for planes in (64, 128, 256):
        layers += [kit.conv(planes, 2 * planes, 4, 2, 1), kit.batch_norm(2 * planes), kit.leaky_relu(0.2)]
    return kit.chain(*layers, kit.conv(512, 1, 4), kit.nn.Sigmoid())
