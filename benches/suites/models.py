"""Whole networks in Float, beside the same networks with the same weights in eager PyTorch."""

from __future__ import annotations

from dataclasses import replace

from harness.inputs import Input, floats, indices
from harness.rows import OURS, PYTORCH, Job, Row, Table, race

# `kit` is the library's side of harness/networks.py.
KITS = {
    OURS: "from harness import networks; kit = networks.Torch7Kit(t7)",
    PYTORCH: "from harness import networks; kit = networks.PyTorchKit(torch)",
}


def on_both(call: str, setup: str, pytorch_setup: str = "") -> dict[str, Job]:
    ours = Job(OURS, (call,), f"{KITS[OURS]}; {setup}")
    return race(ours, pytorch=Job(PYTORCH, (call,), f"{KITS[PYTORCH]}; {pytorch_setup or setup}"))


def forward(name: str, network: str, x: Input) -> Row:
    return Row(
        name, on_both("predict(x)", f"predict = kit.predictor(networks.{network}(kit))"), {"x": x}, tolerance=1e-4
    )


def training(name: str, network: str, x: Input) -> Row:
    # The loss of a second step depends on the gradients and the update of the first.
    jobs = on_both("step()", f"step = kit.trainer(networks.{network}(kit), x, labels); step()")
    return Row(name, jobs, {"x": x, "labels": indices(x.shape[0], below=10)}, tolerance=1e-4)


TIMES = [
    forward("model/ResNet-18 forward", "resnet18", floats(1, 3, 224, 224)),
    forward("model/ResNet-18 forward, batch of 8", "resnet18", floats(8, 3, 224, 224)),
    forward("model/MLP forward, one sample", "mlp", floats(1, 784)),
    training("train/MLP step", "mlp", floats(64, 784)),
    training("train/convnet step", "convnet", floats(64, 1, 28, 28)),
]
MEMORY = [
    replace(
        forward("memory/convolution scratch", "wide_convolution", floats(1, 64, 1024, 1024)),
        note="3x3 kernels to 64 planes; peak less the result",
        meter="scratch",
    ),
    replace(training("memory/1,000 convnet steps", "convnet", floats(8, 1, 28, 28)), note="growth", meter="growth"),
]
TABLES = [Table("Models", TIMES, turn=0.25), Table("Models: memory", MEMORY, ())]
