"""The runtimes that only predict, in full single precision on two threads. Each runs PyTorch's export of a network."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import Array
from .kits import Kit, PyTorchKit

Network = Callable[[Kit], Any]
Predictor = Callable[[Array], Any]

THREADS = 2


def _exported(network: Network, x: Array, suffix: str) -> Path:
    """An ONNX or TorchScript file in the working folder, which the runtimes share."""
    path = Path(f"{network.__name__}_{len(x)}{suffix}")
    if not path.exists():
        torch = import_module("torch")
        kit = PyTorchKit(torch)
        model = kit.evaluating(network(kit))
        if suffix == ".onnx":
            torch.onnx.export(model, (torch.tensor(x),), path, input_names=["x"], dynamo=False)
        else:
            torch.jit.trace(model, torch.tensor(x), check_trace=False).save(path)
    return path


def with_onnxruntime(onnxruntime: Any, network: Network, x: Array) -> Predictor:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(_exported(network, x, ".onnx"), options)
    return lambda x: session.run(None, {"x": x})[0]


def with_openvino(openvino: Any, network: Network, x: Array) -> Predictor:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(_exported(network, x, ".onnx"), "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


def with_ncnn(ncnn: Any, network: Network, x: Array) -> Predictor:
    """It takes one sample at a time."""
    traced, shape = _exported(network, x[:1], ".pt"), ",".join(map(str, x[:1].shape))
    converter = import_module("pnnx").EXEC_PATH
    subprocess.run([converter, traced, f"inputshape=[{shape}]", "fp16=0"], check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads = THREADS
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    net.load_param(f"{traced.stem}.ncnn.param")
    net.load_model(f"{traced.stem}.ncnn.bin")

    def predict(sample: Array) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(sample).clone())
            return np.array(extractor.extract("out0")[1])

    return lambda x: predict(x[0]) if len(x) == 1 else np.stack([predict(sample) for sample in x])
