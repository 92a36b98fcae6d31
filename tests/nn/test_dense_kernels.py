"""The kernels of the layers without windows against NumPy, on any layout and into any result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.operands import FLOATS, NUMERIC, assert_same, dtype_of, holding, like, operands, sample, values, writable
from torch7rs._engine import nn as kernels

sizes = st.sampled_from([1, 2, 5, 17])
matrices = operands(FLOATS, st.tuples(sizes, sizes), "real")


def assert_near(tensor, expected):
    slack = 2e-4 if dtype_of(tensor) == np.float32 else 1e-10
    assert_same(tensor, expected.astype(dtype_of(tensor)), rtol=slack, atol=slack)


@given(matrices, sizes, st.booleans(), st.data())
def test_linear(weight, rows, is_vector, data):
    height, width = weight.shape
    leading = () if is_vector else (rows,)
    x, g, bias = (
        data.draw(like(weight, "real", shape)) for shape in [(*leading, width), (*leading, height), (height,)]
    )
    out, weights, biases = (data.draw(writable(dtype_of(x), like.shape, "real")) for like in (g, weight, bias))
    kernels.linear(weight, x, bias, out=out)
    assert_near(out, values(x) @ values(weight).T + values(bias))
    assert_near(kernels.linear_grad(g, weight), values(g) @ values(weight))
    x2, g2 = np.atleast_2d(values(x), values(g))
    expected = values(weights) + 0.5 * g2.T @ x2, values(biases) + 0.5 * g2.sum(0)
    kernels.linear_accumulate(x, g, 0.5, weights, biases)
    assert_near(weights, expected[0])
    assert_near(biases, expected[1])


def test_linear_may_overwrite_its_input():
    x = t7.Tensor([[1, 2], [3, 4]])
    assert kernels.linear(t7.Tensor([[0, 1], [1, 0]]), x, None, out=x).tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    ("name", "settings", "slope"),
    [
        ("abs_grad", (), lambda x: np.where(x < 0, -1, 1)),
        ("clamp_grad", (-0.5, 0.25), lambda x: (x > -0.5) & (x < 0.25)),
        ("elu_grad", (2,), lambda y: np.where(y <= 0, y + 2, 1)),
        ("sigmoid_grad", (), lambda y: y * (1 - y)),
        ("sqrt_grad", (), lambda y: 0.5 / y),
        ("tanh_grad", (), lambda y: 1 - y * y),
    ],
)
@given(matrices, st.data())
def test_an_activations_gradient_in_place(name, settings, slope, x, data):
    g = data.draw(writable(dtype_of(x), x.shape, "real"))
    expected = values(g) * slope(values(x))
    getattr(kernels, name)(x, g, *settings, out=g)
    assert_near(g, expected)


@given(writable(FLOATS, kind="real"))
def test_elu_in_place(x):
    expected = np.where(values(x) <= 0, 2 * np.expm1(values(x)), values(x))
    assert_near(kernels.elu(x, 2, out=x), expected)


@given(matrices, st.sampled_from(NUMERIC), st.booleans(), st.data())
def test_lookup(weight, index_type, by_frequency, data):
    count, width = weight.shape
    rows = sample("int64", (2, 3), "count", data.draw(st.integers(0, 99))) % count
    indices, g = data.draw(holding((rows + 1).astype(index_type))), data.draw(like(weight, "real", (2, 3, width)))
    assert_same(kernels.lookup(weight, indices), values(weight)[rows])
    total = data.draw(writable(dtype_of(weight), weight.shape, "real"))
    expected, shares = values(total), 2 * (rows != 0) / (np.bincount(rows.flat)[rows] if by_frequency else 1)
    np.add.at(expected, rows, values(g) * shares[..., None])
    kernels.lookup_accumulate(total, indices, g, 2, 1, by_frequency)
    assert_near(total, expected)


@given(operands(FLOATS, st.sampled_from([(6, 3), (1, 2, 9), (3, 2, 4, 50), (1, 4)]), "real"), st.booleans(), st.data())
def test_batch_norm(x, train, data):
    channels, axes = x.size(1), (0, *range(2, x.dim()))
    weight, bias, g = (data.draw(like(x, "real", shape)) for shape in [(channels,), (channels,), x.shape])
    mean, variance, weights, biases = (x.new(channels).fill(value) for value in (0.25, 2, 0, 0))
    y, used_mean, inverse_std = kernels.batch_norm(x, mean, variance, train, 0.5, 1e-2, weight, bias)
    gradInput = kernels.batch_norm_grad(x, g, used_mean, inverse_std, train, weight, 1, weights, None)
    kernels.batch_norm_accumulate(x, g, used_mean, inverse_std, 3, None, biases)

    x, g, count = values(x).astype(float), values(g), x.nElement() // channels
    weight, bias = (np.expand_dims(values(each), axes) for each in (weight, bias))
    learns = train and count > 1
    centre, spread = (x.mean(axes, keepdims=True), x.var(axes, keepdims=True)) if learns else (0.25, 2)
    unit = (x - centre) / np.sqrt(spread + 1e-2)
    kept = g - g.mean(axes, keepdims=True) - unit * (g * unit).mean(axes, keepdims=True) if learns else g
    assert_near(y, unit * weight + bias)
    assert_near(gradInput, kept * weight / np.sqrt(spread + 1e-2))
    assert_near(weights, (g * unit).sum(axes))
    assert_near(biases, 3 * g.sum(axes))
    assert_near(mean, 0.125 + x.mean(axes) / 2 if learns else np.full(channels, 0.25))
    assert_near(variance, 1 + x.var(axes, ddof=1) / 2 if learns else np.full(channels, 2))


@pytest.mark.parametrize(
    ("distance", "loss", "slope"),
    [
        ("absolute", lambda x, y: abs(x - y), lambda x, y: np.where(x < y, -1, 1)),
        ("squared", lambda x, y: (x - y) ** 2, lambda x, y: 2 * (x - y)),
        ("smooth", lambda x, y: np.where(x - y < 1, (x - y) ** 2 / 2, x - y - 0.5), lambda x, y: np.minimum(x - y, 1)),
        ("binary", lambda x, y: -y * np.log(x) - (1 - y) * np.log1p(-x), lambda x, y: (x - y) / x / (1 - x)),
    ],
)
@given(matrices, st.booleans(), st.data())
def test_a_pointwise_loss(distance, loss, slope, target, is_weighted, data):
    x = data.draw(holding(sample(dtype_of(target), target.shape, "real", 1000) * 0.4 + 0.5))
    weights = data.draw(like(x, "real", x.shape[1:])) if is_weighted else None
    losses, slopes = (f(values(x), values(target)) * (values(weights) if is_weighted else 1) for f in (loss, slope))
    assert_near(kernels.pointwise_loss(x, target, distance, "none", weights), losses)
    assert kernels.pointwise_loss(x, target, distance, "mean", weights) == pytest.approx(losses.mean(), abs=1e-5)
    assert_near(kernels.pointwise_loss_grad(x, target, distance, "mean", weights), slopes / slopes.size)


@given(operands(FLOATS, st.sampled_from([(4, 5), (2, 5, 3, 2)]), "real"), st.data())
def test_class_nll(scores, data):
    classes = sample("int64", (scores.size(0), *scores.shape[2:]), "count", data.draw(st.integers(0, 99)))
    labels, weights = data.draw(holding(classes + 1)), scores.new([1, 2, 3, 4, 5])
    chosen = np.moveaxis(np.eye(5)[classes] * [1, 0, 3, 4, 5], -1, 1)
    slopes = -chosen / (chosen.sum() or 1)
    expected = (slopes * values(scores)).sum(), chosen.sum()
    assert kernels.class_nll(scores, labels, 2, "mean", weights) == pytest.approx(expected, abs=1e-6)
    assert_near(kernels.class_nll_grad(scores, labels, 2, "mean", weights), slopes)


@pytest.mark.parametrize(("label", "message"), [(0, "count from 1"), (3, "from 1 to 2, got 3")])
def test_a_label_out_of_range_is_refused_before_anything_changes(label, message):
    total = t7.zeros(2, 2)
    with pytest.raises(IndexError, match=message):
        kernels.lookup_accumulate(total, t7.Tensor([1, label]), t7.ones(2, 2), 1, 0, False)
    assert total.max() == 0
