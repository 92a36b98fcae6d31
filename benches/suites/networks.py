"""Whole networks in Float, beside the same networks with the same weights in PyTorch and in three runtimes."""

from __future__ import annotations

from dataclasses import replace

from harness.inputs import Input, floats
from harness.rows import NCNN, ONNX_RUNTIME, OPENVINO, OURS, PYTORCH, Job, Row, Table, race

IMPORTS = "from harness import kits, networks, runtimes"
MODULES = {ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino", NCNN: "ncnn"}


def on_both(use: str, network: str) -> dict[str, Job]:
    """`use` is a method of the kits. PyTorch has a spelling for each of its memory formats."""
    made = f"kit.{use}(networks.{network}(kit))"
    formats = (
        f"kit = kits.PyTorchKit(torch); run = {made}; "
        f"kit = kits.PyTorchKit(torch, channels_last=True); run_last = {made}; x_last = kit.laid_out(x.clone())"
    )
    return race(
        Job(OURS, ("run(x)",), f"{IMPORTS}; kit = kits.Torch7Kit(t7); run = {made}"),
        pytorch=Job(PYTORCH, ("run(x)", "run_last(x_last)"), f"{IMPORTS}; {formats}"),
    )


def predicting(name: str, network: str, x: Input) -> Row:
    runtimes = {
        library: Job(library, ("run(x)",), f"{IMPORTS}; run = runtimes.with_{module}({module}, networks.{network}, x)")
        for library, module in MODULES.items()
    }
    return Row(f"run/{name}", on_both("predictor", network) | runtimes, {"x": x}, tolerance=1e-3)


def training(name: str, network: str, x: Input) -> Row:
    # Rounding puts a few rectifiers and maxima on their other side, which changes the gradient by more than rounding.
    return Row(f"train/{name}", on_both("differentiator", network), {"x": x}, tolerance=3e-2)


PREDICTING = [
    predicting("ResNet-18", "resnet18", floats(1, 3, 224, 224)),
    predicting("ResNet-18, batch", "resnet18", floats(8, 3, 224, 224)),
    predicting("ResNet-50", "resnet50", floats(1, 3, 224, 224)),
    predicting("VGG-16 features", "vgg16_features", floats(1, 3, 224, 224)),
    predicting("style transfer", "style_transfer", floats(1, 3, 256, 256)),
    predicting("upscaler", "upscaler", floats(1, 3, 128, 128)),
    predicting("DCGAN generator", "dcgan_generator", floats(8, 100, 1, 1)),
    predicting("MLP, one sample", "mlp", floats(1, 784)),
]
TRAINING = [
    training("ResNet-20", "resnet20", floats(32, 3, 32, 32)),
    training("VGG-16 features", "vgg16_features", floats(1, 3, 128, 128)),
    training("DCGAN generator", "dcgan_generator", floats(8, 100, 1, 1)),
    training("DCGAN discriminator", "dcgan_discriminator", floats(8, 3, 64, 64)),
    training("MLP", "mlp", floats(64, 784)),
]


def alone(name: str, call: str, network: str, x: Input) -> Row:
    """`model` is the network, which has not run."""
    setup = f"{IMPORTS}; model = networks.{network}(kits.Torch7Kit(t7)).float().evaluate()"
    return Row(name, race(Job(OURS, (call,), setup)), {"x": x})


COSTS = [
    alone("compile and run/ResNet-50", "t7.nn.compile(model)(x)", "resnet50", floats(1, 3, 224, 224)),
    replace(
        alone("memory/style transfer, 4K", "t7.nn.compile(model)(x)", "style_transfer", floats(1, 3, 2160, 3840)),
        note="peak, less the input",
        meter="peak",
    ),
    replace(
        alone("memory/convolution scratch", "model.forward(x)", "wide_convolution", floats(1, 64, 1024, 1024)),
        note="3x3 kernels to 64 planes; peak less the result",
        meter="scratch",
    ),
    replace(training("memory of 1,000 steps", "resnet20", floats(2, 3, 32, 32)), note="growth", meter="growth"),
]
TABLES = [
    Table("Predicting", PREDICTING, turn=0.25),
    Table("Training", TRAINING, turn=0.25),
    Table("Networks: other costs", COSTS, ()),
]
