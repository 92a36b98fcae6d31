"""What the layers without kernels of their own compute, against NumPy."""

import numpy as np
import pytest
from scipy import special

import torch7rs as t7
from torch7rs import nn

RANDOM = np.random.default_rng(0)
X, Y, Z = RANDOM.normal(size=(3, 3, 4)) * 2
CUBE = RANDOM.normal(size=(2, 3, 4))


def tensors(value):
    return [tensors(item) for item in value] if isinstance(value, list) else t7.DoubleTensor(value)


def assert_values(got, expected):
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got.numpy(), expected, rtol=1e-9, atol=1e-12)


def norms(x, p=2):
    return np.linalg.norm(x, p, axis=-1)


VALUES = [
    ("Threshold", (0.5, -2), X, np.where(X > 0.5, X, -2)),
    ("ReLU", (), X, np.maximum(X, 0)),
    ("ReLU6", (), X * 4, np.clip(X * 4, 0, 6)),
    ("CReLU", (1,), X, np.maximum(np.hstack([X, -X]), 0)),
    ("LeakyReLU", (0.2,), X, np.where(X > 0, X, 0.2 * X)),
    ("PReLU", (4,), X, np.where(X > 0, X, 0.25 * X)),
    ("RReLU", (0.1, 0.3), X, np.where(X > 0, X, 0.2 * X)),
    ("ELU", (0.5,), X * 500, np.where(X > 0, X * 500, 0.5 * np.expm1(np.minimum(X * 500, 0)))),
    ("HardTanh", (), X, np.clip(X, -1, 1)),
    ("Clamp", (0.5, 2), X, np.clip(X, 0.5, 2)),
    ("HardShrink", (1,), X, np.where(abs(X) > 1, X, 0)),
    ("SoftShrink", (1,), X, np.sign(X) * np.maximum(abs(X) - 1, 0)),
    ("Tanh", (), X, np.tanh(X)),
    ("TanhShrink", (), X, X - np.tanh(X)),
    ("Sigmoid", (), X, special.expit(X)),
    ("LogSigmoid", (), X * 500, special.log_expit(X * 500)),
    ("SoftPlus", (2,), X, np.logaddexp(0, 2 * X) / 2),
    ("SoftSign", (), X, X / (1 + abs(X))),
    ("GatedLinearUnit", (), X, X[:, :2] * special.expit(X[:, 2:])),
    ("SoftMax", (), X * 500, special.softmax(X * 500, 1)),
    ("SoftMin", (), X[0], special.softmax(-X[0])),
    ("LogSoftMax", (), CUBE, special.log_softmax(CUBE, 0)),
    ("SpatialSoftMax", (), CUBE[None], special.softmax(CUBE[None], 1)),
    ("SpatialLogSoftMax", (), CUBE, special.log_softmax(CUBE, 0)),
    ("Dropout", (0.2,), X, X),
    ("Dropout", (0.2, True), X, X * 0.8),
    ("SpatialDropout", (0.2,), CUBE, CUBE * 0.8),
    ("Abs", (), X, abs(X)),
    ("Exp", (), X, np.exp(X)),
    ("Log", (), abs(X), np.log(abs(X))),
    ("Sqrt", (0.5,), abs(X), np.sqrt(abs(X))),
    ("Square", (), X, X**2),
    ("Power", (3,), X, X**3),
    ("AddConstant", (2,), X, X + 2),
    ("MulConstant", (2,), X, X * 2),
    ("View", (-1,), CUBE, CUBE.ravel()),
    ("View", (4,), CUBE, CUBE.reshape(6, 4)),
    ("View", (12,), X[None], X.ravel()),
    ("Reshape", (12,), X[None], X.reshape(1, 12)),
    ("Reshape", (12, False), X[None], X.ravel()),
    ("Reshape", ((4, 3),), CUBE, CUBE.reshape(2, 4, 3)),
    ("Squeeze", (), X[None, :, None], X),
    ("Squeeze", (), np.ones((1, 1)), np.ones(1)),
    ("Squeeze", (None, 3), X[None, :, None], X[None]),
    ("Unsqueeze", (1, 1), X, X[:, None]),
    ("Replicate", (2, 2), X, np.stack([X, X], 1)),
    ("Transpose", ((1, 2), (2, 3)), CUBE, CUBE.transpose(1, 2, 0)),
    ("Narrow", (2, 2, 2), X, X[:, 1:3]),
    ("Narrow", (-1, 2, -1), X, X[:, 1:]),
    ("Narrow", (2, -1, 3), X, X[:, :1]),
    ("Select", (1, -1), X, X[-1]),
    ("Padding", (2, -1), X, np.insert(X, 0, 0, 1)),
    ("Padding", (1, 2, 1, 7, 2), X, np.insert(X, [3, 3], 7, 1)),
    ("PixelShuffle", (2,), np.arange(8.0).reshape(4, 1, 2), np.array([[[0, 2, 1, 3], [4, 6, 5, 7]]])),
    ("Sum", (1, 1), X, X.sum(1)),
    ("Sum", (1,), X[0], X[0].sum(keepdims=True)),
    ("Mean", (-1,), CUBE, CUBE.mean(-1)),
    ("Max", (2,), CUBE, CUBE.max(1)),
    ("Min", (), X, X.min(0)),
    ("JoinTable", (1, 1), [X, Y], np.hstack([X, Y])),
    ("SelectTable", (2,), [X, Y, Z], Y),
    ("CAddTable", (), [X, Y.ravel(), Z], X + Y + Z),
    ("CSubTable", (), [X, Y], X - Y),
    ("CMulTable", (), [X, Y, Z], X * Y * Z),
    ("CDivTable", (), [X, Y], X / Y),
    ("CMaxTable", (), [X, Y, Z], np.max([X, Y, Z], 0)),
    ("CMinTable", (), [X, Y, Z], np.min([X, Y, Z], 0)),
    ("MixtureTable", (), [X[:, :2], [Y, Z]], X[:, :1] * Y + X[:, 1:2] * Z),
    ("MM", (False, True), [X, Y], X @ Y.T),
    ("MV", (True,), [X, Y[:, 0]], X.T @ Y[:, 0]),
    ("Index", (2,), [X, np.array([4, 1])], X[:, [3, 0]]),
    ("DotProduct", (), [X, Y], (X * Y).sum(1)),
    ("CosineDistance", (), [X, Y], (X * Y).sum(1) / norms(X) / norms(Y)),
    ("PairwiseDistance", (3,), [X, Y], norms(X - Y, 3)),
    ("Normalize", (1,), X, X / norms(X, 1)[:, None]),
    ("Normalize", (np.inf,), X[0], X[0] / abs(X[0]).max()),
]


@pytest.mark.parametrize(("name", "arguments", "input", "expected"), VALUES, ids=[row[0] for row in VALUES])
def test_output(name, arguments, input, expected):
    assert_values(getattr(nn, name)(*arguments).evaluate().forward(tensors(input)), expected)


LEARNED = [
    ("Add", (4,), X, 4, lambda bias: X + bias),
    ("CAdd", (3, 1), X, 3, lambda bias: X + bias),
    ("Mul", (), X, 1, lambda weight: X * weight),
    ("CMul", (3, 4), CUBE, 12, lambda weight: CUBE * weight),
    ("Cosine", (4, 2), X, 2, lambda weight: X @ weight.T / np.outer(norms(X), norms(weight))),
    ("Euclidean", (4, 2), X, 4, lambda weight: norms(X[:, None] - weight.T)),
    ("Bilinear", (4, 3, 2), [X, Y[:, :3]], 4, lambda w, b: np.einsum("ni,kij,nj->nk", X, w, Y[:, :3]) + b),
]


@pytest.mark.parametrize(("name", "arguments", "input", "fan", "formula"), LEARNED, ids=[row[0] for row in LEARNED])
def test_learned_layer_draws_its_parameters_and_uses_them(name, arguments, input, fan, formula):
    t7.manualSeed(5)
    layer = getattr(nn, name)(*arguments)
    t7.manualSeed(5)
    drawn = [t7.zeros_like(parameter).uniform(-(fan**-0.5), fan**-0.5).numpy() for parameter in layer.parameters()]
    assert_values(layer.forward(tensors(input)), formula(*drawn))


def test_table_layers_pass_on_the_very_tensors():
    a, b, c = tensors([X, Y, Z])
    assert list(map(id, nn.FlattenTable().forward([a, [[b], c]]))) == [id(a), id(b), id(c)]
    assert list(map(id, nn.NarrowTable(2, 2).forward([a, b, c]))) == [id(b), id(c)]
    assert nn.SelectTable("b").forward({"a": a, "b": b}) is b
    assert [column.tolist() for column in nn.SplitTable(2).forward(a)] == X.T.tolist()


def test_dropout_draws_one_number_for_each_element_or_plane():
    x = tensors(CUBE)
    for layer, shape, scale in [(nn.Dropout(0.4), CUBE.shape, 1 / 0.6), (nn.SpatialDropout(0.4), (2, 1, 1), 1)]:
        t7.manualSeed(1)
        output, following = layer.forward(x), t7.random()
        t7.manualSeed(1)
        assert_values(output, CUBE * (t7.rand(*shape).numpy() <= 0.6) * scale)
        assert following == t7.random()


def test_rrelu_draws_only_for_the_elements_that_leak():
    t7.manualSeed(1)
    output = nn.RReLU(0.1, 0.3).forward(tensors(X))
    t7.manualSeed(1)
    expected = X.copy()
    expected[X <= 0] *= [t7.uniform(0.1, 0.3) for _ in X[X <= 0]]
    assert_values(output, expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("ReLU", ()), ("ELU", (1,)), ("HardTanh", (-1, 1)), ("MulConstant", (2,)), ("Dropout", (0.5, False))],
)
@pytest.mark.parametrize("inplace", [False, True])
def test_only_an_in_place_layer_overwrites_its_input(name, arguments, inplace):
    x = tensors(X)
    output = getattr(nn, name)(*arguments, inplace).forward(x)
    assert not np.array_equal(output.numpy(), X)
    assert_values(x, output.numpy() if inplace else X)


def test_the_first_of_equals_takes_the_gradient():
    ones = t7.ones(2)
    assert nn.Max().backward(ones, t7.ones(1)).tolist() == [1, 0]
    assert [g.tolist() for g in nn.CMaxTable().backward([ones, ones], ones)] == [[1, 1], [0, 0]]


def test_lookup_table_options():
    table = nn.LookupTable(3, 2, paddingValue=2, maxNorm=1).scaleGradByFreq()
    table.weight.copy(t7.Tensor([[3, 4], [0.1, 0.2], [6, 8]]))
    words = t7.IntTensor([1, 2, 1])
    np.testing.assert_allclose(table.forward(words).numpy(), [[0.6, 0.8], [0.1, 0.2], [0.6, 0.8]], rtol=1e-6)
    np.testing.assert_allclose(table.weight.numpy(), [[0.6, 0.8], [0.1, 0.2], [6, 8]], rtol=1e-6)
    table.backward(words, t7.Tensor([[1, 2], [5, 5], [3, 4]]))
    assert table.gradWeight.tolist() == [[2, 3], [0, 0], [0, 0]]


def test_copy_converts_both_ways():
    layer, x = nn.Copy("torch.DoubleTensor", "torch.FloatTensor", dontCast=True).double(), t7.ones(2)
    output = layer.forward(x)
    assert (output.type(), layer.backward(x, output).type()) == ("torch.FloatTensor", "torch.DoubleTensor")


def test_printed_names():
    printed = {
        "nn.ReLU": nn.ReLU(),
        "nn.LeakyReLU(0.2)": nn.LeakyReLU(0.2),
        "nn.ELU (alpha:1.000000)": nn.ELU(),
        "nn.RReLU (l:0.125000, u:0.333333)": nn.RReLU(),
        "nn.Dropout(0.500000)": nn.Dropout(),
        "nn.View(2, -1)": nn.View(2, -1),
        "nn.Reshape(2x3)": nn.Reshape(2, 3),
        "nn.Unsqueeze(dim 2)": nn.Unsqueeze(2),
        "nn.SelectTable(-1)": nn.SelectTable(-1),
        "nn.Normalize(2)": nn.Normalize(2),
        "nn.Bilinear(2x3 -> 4)  without bias": nn.Bilinear(2, 3, 4, False),
    }
    assert [str(layer) for layer in printed.values()] == list(printed)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda x: nn.View(5).forward(x), ValueError, r"nn.View.*\(5,\).*\(3, 4\)"),
        (lambda x: nn.Reshape(5).forward(x), ValueError, r"nn.Reshape.*\(5,\).*\(3, 4\)"),
        (lambda x: nn.CMul(5).forward(x), ValueError, r"\(5,\).*\(3, 4\)"),
        (lambda x: nn.PReLU(3).forward(x), ValueError, r"\(N, 3, ...\).*\(3, 4\)"),
        (lambda x: nn.Sum(0).forward(x), IndexError, "counted from 1"),
        (lambda x: nn.Select(1, 0).forward(x), IndexError, "counted from 1"),
        (lambda x: nn.Narrow(1, 3, 2).forward(x), IndexError, "do not fit a size of 3"),
        (lambda x: nn.SelectTable(0).forward([x]), IndexError, "counted from 1"),
        (lambda x: nn.CAddTable().forward(x), TypeError, "expected a list"),
        (lambda x: nn.CAddTable().forward([x, x[0]]), ValueError, "equal element counts"),
        (lambda x: nn.ReLU().forward([x]), TypeError, "nn.ReLU"),
        (lambda x: nn.Tanh().backward(x, x), ValueError, "forward pass"),
        (lambda x: nn.LookupTable(3, 2).forward(t7.zeros(2)), ValueError, "count from 1"),
        (lambda x: nn.LookupTable(3, 2).forward(t7.Tensor([4])), IndexError, "from 1 to 3, got 4"),
        (lambda x: nn.JoinTable(1).backward([x[:1], x[:1]], x), ValueError, r"gradOutput of shape \(2, 4\)"),
        (lambda x: nn.Padding(1, 1).backward(x[:1], x), ValueError, r"gradOutput of shape \(2, 4\)"),
        (lambda x: nn.Dropout(1), ValueError, "0 <= p < 1"),
        (lambda x: nn.Threshold(0, 1, True), ValueError, "in place"),
        (lambda x: nn.View(-1, -1), ValueError, "one may be -1"),
    ],
)
def test_refusals_name_the_cause(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(tensors(X))
