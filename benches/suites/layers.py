"""Single layers in Float, forward and with their gradients, beside PyTorch's with the same weights."""

from __future__ import annotations

from harness.inputs import floats
from harness.rows import Row, Table

from .models import on_both

Shape = tuple[int, ...]
Layer = tuple[str, str, str, Shape]  # the name, our layer, PyTorch's, and the input's shape


def convolution(shape: Shape, filters: int, size: int, stride: int = 1, pad: int = 0) -> Layer:
    source = f"kit.conv({shape[1]}, {filters}, {size}, {stride}, {pad})"
    return f"convolution {size}x{size}/{stride} to {filters}", source, source, shape


def pooling(kind: str, shape: Shape, size: int, stride: int, pad: int = 0) -> Layer:
    ours, pytorch = {"max": ("Max", "Max"), "average": ("Average", "Avg")}[kind]
    return (
        f"{kind} pooling {size}x{size}/{stride}",
        f"nn.Spatial{ours}Pooling({size}, {size}, {stride}, {stride}, {pad}, {pad})",
        f"nn.{pytorch}Pool2d({size}, {stride}, {pad})",
        shape,
    )


LAYERS: list[Layer] = [
    convolution((64, 1, 28, 28), 32, 5),
    convolution((64, 32, 12, 12), 64, 5),
    convolution((32, 64, 8, 8), 64, 3, pad=1),
    convolution((32, 32, 32, 32), 32, 3, pad=1),
    convolution((4, 3, 224, 224), 64, 7, 2, 3),
    convolution((4, 64, 56, 56), 64, 3, pad=1),
    convolution((4, 64, 56, 56), 128, 3, 2, 1),
    convolution((4, 256, 14, 14), 256, 3, pad=1),
    convolution((4, 512, 7, 7), 512, 3, pad=1),
    convolution((4, 256, 28, 28), 64, 1),
    pooling("max", (64, 32, 24, 24), 2, 2),
    pooling("max", (64, 64, 8, 8), 2, 2),
    pooling("max", (4, 64, 112, 112), 3, 2, 1),
    pooling("max", (4, 192, 28, 28), 3, 1, 1),
    pooling("average", (64, 32, 24, 24), 2, 2),
    pooling("average", (4, 192, 28, 28), 3, 1, 1),
    pooling("average", (8, 512, 7, 7), 7, 1),
    ("batch normalisation", "nn.SpatialBatchNormalization(64)", "nn.BatchNorm2d(64)", (4, 64, 56, 56)),
    ("batch normalisation", "nn.SpatialBatchNormalization(128)", "nn.BatchNorm2d(128)", (32, 128, 4, 4)),
    ("batch normalisation", "nn.BatchNormalization(512)", "nn.BatchNorm1d(512)", (128, 512)),
    ("nearest upsampling", "nn.SpatialUpSamplingNearest(2)", "nn.UpsamplingNearest2d(None, 2)", (1, 64, 64, 64)),
    ("bilinear upsampling", "nn.SpatialUpSamplingBilinear(2)", "nn.UpsamplingBilinear2d(None, 2)", (1, 64, 64, 64)),
    ("reflection padding", "nn.SpatialReflectionPadding(1, 1, 1, 1)", "nn.ReflectionPad2d(1)", (1, 128, 64, 64)),
    ("zero padding", "nn.SpatialZeroPadding(1, 1, 1, 1)", "nn.ZeroPad2d(1)", (1, 128, 64, 64)),
    ("response normalisation", "nn.SpatialCrossMapLRN(5)", "nn.LocalResponseNorm(5)", (4, 96, 27, 27)),
    ("log softmax", "nn.LogSoftMax()", "nn.LogSoftmax(1)", (256, 10)),
    ("log softmax", "nn.LogSoftMax()", "nn.LogSoftmax(1)", (64, 1000)),
    ("spatial softmax", "nn.SpatialSoftMax()", "nn.Softmax(1)", (1, 21, 128, 128)),
    ("linear to 1000", "nn.Linear(512, 1000)", "nn.Linear(512, 1000)", (32, 512)),
    *(
        (name, f"nn.{name}()", f"nn.{pytorch}()", (32, 32, 16, 16))
        for name, pytorch in [
            *((name, name) for name in ("ReLU", "LeakyReLU", "PReLU", "ELU", "Tanh", "Sigmoid")),
            ("SoftPlus", "Softplus"),
            ("HardTanh", "Hardtanh"),
        ]
    ),
]


def row(prefix: str, method: str, layer: Layer) -> Row:
    name, *sources, shape = layer
    jobs = on_both("run(x)", *(f"nn = kit.nn; run = kit.{method}({source})" for source in sources))
    x = floats(*shape, low=-2, high=2)
    return Row(f"{prefix}/{name}/{'x'.join(map(str, shape))}", jobs, {"x": x}, tolerance=1e-3)


TABLES = [
    Table("Layers: forward", [row("forward", "predictor", layer) for layer in LAYERS]),
    Table("Layers: forward and backward", [row("backward", "differentiator", layer) for layer in LAYERS]),
]
