"""Exporting a model and running the export."""

import importlib.util

import numpy as np
import pytest

import torch7rs as t7
from support.nn_cases import flat, mapped


def is_random(layer):
    return any(t7.fields(module).get("stochastic_inference") for module in layer.listModules())


def single(value):
    return mapped(lambda x: x.float() if isinstance(x, t7.DoubleTensor) else x, value)


def arrays(value):
    return [np.array(x.numpy() if t7.isTensor(x) else x, order="C") for x in flat(value)]


def predicted(model, input):
    return arrays(model.evaluate().forward(mapped(t7.Tensor.clone, input)))


def through_onnx(model, example, folder):
    """The export's signature, and a function that runs it."""
    import onnx

    onnxruntime = pytest.importorskip("onnxruntime")
    path = folder / "model.onnx"
    signature = t7.export.to_onnx(model, path, example)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    names = [entry.name for entry in session.get_inputs()]
    return signature, lambda input: session.run(None, dict(zip(names, arrays(input), strict=True)))


def load_pytorch(folder):
    spec = importlib.util.spec_from_file_location("exported", folder / "model.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.load()


def through_pytorch(model, example, folder):
    torch = pytest.importorskip("torch")
    signature = t7.export.to_pytorch(model, folder, example)
    module = load_pytorch(folder)

    def run(input):
        output = module(*map(torch.from_numpy, arrays(input)))
        return [y.detach().numpy() for y in (output if isinstance(output, tuple) else [output])]

    return signature, run


def assert_agrees(found, expected):
    assert [y.shape for y in found] == [y.shape for y in expected]
    for y, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(y, wanted, rtol=2e-4, atol=2e-4)


def resized(input, signature, changes):
    """`input` with its free sizes changed by the amounts `changes`, and filled with its own elements."""
    random, shapes = np.random.default_rng(0), iter(signature.inputs)

    def resize(x):
        shape = [
            max(size + changes.get(name, 0), 2) if name in changes else size
            for size, name in zip(x.shape, next(shapes), strict=True)
        ]
        return t7.from_numpy(random.choice(np.ravel(x.numpy()), shape))

    return mapped(resize, input)


def assert_right_at_other_sizes(model, input, signature, run):
    """At every size that the export calls free and the model takes, the two agree. Returns how many there were."""
    names = list(dict.fromkeys(size for shape in signature.inputs for size in shape if isinstance(size, str)))
    trials = [{name: step} for name in names for step in (-1, 1, 2)] + [dict.fromkeys(names, step) for step in (3, 8)]
    taken = 0
    for changes in trials:
        other = resized(input, signature, changes)
        try:
            expected = predicted(model, other)
        except (IndexError, ValueError):
            continue
        assert_agrees(run(other), expected)
        taken += 1
    return taken
