"""`loadcaffe` and `convert` on Caffe models, written here from the field numbers of `caffe.proto`."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import torch7rs as t7
from torch7rs._cli import main

RANDOM = np.random.default_rng(0)
KERNELS, BIAS, MATRIX = (RANDOM.normal(size=shape).astype("f4") for shape in [(4, 1, 1, 1), (4,), (3, 4)])
IMAGE = RANDOM.normal(size=(2, 3, 3)).astype("f4")
SCORES = MATRIX @ np.tanh(IMAGE.repeat(2, axis=0) * KERNELS[:, 0] + BIAS[:, None, None]).max(axis=(1, 2))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def old_layer(name, kind, settings=b"", *blobs):
    shapes = [b"".join(map(field, range(1, 5), (1, 1, 1, *blob.shape)[-4:])) for blob in blobs]
    stored = b"".join(field(6, shape + field(5, blob.tobytes())) for shape, blob in zip(shapes, blobs, strict=True))
    return field(2, field(4, name) + field(5, kind) + settings + stored)


def new_layer(name, kind, settings=b"", *blobs):
    stored = b"".join(field(7, field(7, field(1, bytes(blob.shape))) + field(5, blob.tobytes())) for blob in blobs)
    return field(100, field(1, name) + field(2, kind) + settings + stored)


MODELS = {
    "old": old_layer(b"data", 5)
    + old_layer(b"conv", 4, field(10, field(5, 2)), KERNELS, BIAS)
    + old_layer(b"tanh", 23)
    + old_layer(b"pool", 17, field(19, field(2, 3)))
    + old_layer(b"fc", 14, b"", MATRIX)
    + old_layer(b"prob", 20),
    "new": new_layer(b"data", b"Data")
    + new_layer(b"conv", b"Convolution", field(106, field(5, 2)), KERNELS, BIAS)
    + new_layer(b"tanh", b"TanH")
    + new_layer(b"pool", b"Pooling", field(121, field(12, 1)))
    + new_layer(b"fc", b"InnerProduct", b"", MATRIX)
    + new_layer(b"prob", b"Softmax"),
}


@pytest.mark.parametrize(("form", "last", "output"), [("old", ["prob"], softmax(SCORES)), ("new", [], SCORES)])
def test_loadcaffe_reads_both_forms(lua, form, last, output):
    Path("m.caffemodel").write_bytes(MODELS[form])
    lua.execute("model = require('loadcaffe').load('absent.prototxt', 'm.caffemodel'):float()")
    names = [module.name for module in lua.eval("model.modules").values()]
    assert names == ["conv", "tanh", "pool", "torch_view", "fc", *last]
    np.testing.assert_allclose(lua.eval("model:forward(...)", IMAGE).numpy(), output, rtol=1e-5)


@pytest.mark.parametrize("form", MODELS)
def test_convert_keeps_the_whole_model(lua, form):
    Path("m.caffemodel").write_bytes(MODELS[form])
    assert main(["convert", "m.caffemodel", "m.t7"]) == main(["convert", "m.caffemodel", "m.npz"]) == 0
    np.testing.assert_allclose(t7.load("m.t7").forward(t7.from_numpy(IMAGE)).numpy(), softmax(SCORES), rtol=1e-5)
    with np.load("m.npz") as arrays:
        assert any(np.array_equal(array, MATRIX) for array in arrays.values())


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "has no layers"),
        (MODELS["new"][:-9], "cut short"),
        (new_layer(b"conv", b"Convolution"), "'conv' of m.caffemodel: it has no weights"),
        (new_layer(b"conv", b"Convolution", b"", MATRIX), "12 weights for the shape [3, 4]"),
        (new_layer(b"conv", b"Convolution", field(106, field(5, 3)), KERNELS), "do not divide into 3 groups"),
        (new_layer(b"sum", b"Eltwise"), "no counterpart"),
        (new_layer(b"prob", b"Softmax", field(125, field(2, 2))), "no counterpart"),
        (new_layer(b"fc", b"InnerProduct", field(117, field(5, 2)), MATRIX), "no counterpart"),
        (new_layer(b"a", b"ReLU", field(4, b"a")) + new_layer(b"b", b"ReLU", field(3, b"data")), "branches"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_convert_refuses_what_it_cannot_keep(lua, capsys, contents, message):
    Path("m.caffemodel").write_bytes(contents)
    assert main(["convert", "m.caffemodel", "m.t7"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("m.t7").exists()


def test_a_softmax_after_a_flatten_covers_the_sample(lua):
    Path("m.caffemodel").write_bytes(new_layer(b"flat", b"Flatten") + new_layer(b"prob", b"Softmax"))
    assert main(["convert", "m.caffemodel", "m.t7"]) == 0
    np.testing.assert_allclose(t7.load("m.t7").forward(IMAGE).numpy(), softmax(IMAGE).ravel(), rtol=1e-5)


def test_convert_does_not_replace_the_caffe_model(lua):
    Path("m.caffemodel").write_bytes(MODELS["new"])
    assert main(["convert", "m.caffemodel", "m.caffemodel", "--to", "t7", "--force"]) == 1
    assert Path("m.caffemodel").read_bytes() == MODELS["new"]
