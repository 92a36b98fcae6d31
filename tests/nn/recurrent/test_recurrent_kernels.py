"""The fused passes against a loop in NumPy. Gradients are held to its complex-step derivative, which is exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from torch7rs._engine import nn as kernels
from torch7rs.nn._layers.recurrent import passes
from torch7rs.nn._layers.recurrent.weights import GRU, GRU_RESET_AFTER, RELU, TANH, Weights, lstm

cells = st.sampled_from([GRU, GRU_RESET_AFTER, TANH, RELU]) | st.permutations("ifoc").map("".join).map(lstm)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(cell, x, state, input, recurrent, bias, state_bias=0, projection=None):
    h, sums = state[0], x @ input + bias
    recalled = h @ recurrent + state_bias
    if cell.name == "lstm":
        admit, forget, show, candidate = (np.split(sums + recalled, 4, 1)[gate] for gate in cell.order)
        c = sigmoid(forget) * state[1] + sigmoid(admit) * np.tanh(candidate)
        h = sigmoid(show) * np.tanh(c)
        return [h if projection is None else h @ projection, c]
    if cell.gates == 1:
        total = sums + recalled
        return [np.tanh(total) if cell == TANH else np.where(total.real > 0, total, 0)]
    reset, keep, _ = np.split(sigmoid(sums + recalled), 3, 1)
    last = slice(2 * h.shape[1], None)
    past = ((reset * h) @ recurrent)[:, last] if cell == GRU else reset * recalled[:, last]
    return [(1 - keep) * np.tanh(sums[:, last] + past) + keep * h]


def reference(cell, padding, arrays):
    """The outputs, and then the parts of the last state."""
    weights = {name: value for name, value in arrays.items() if name not in ("x", "h", "c")}
    state, outputs = [arrays[name] for name in "hc"[: cell.states]], []
    for x, skipped in zip(arrays["x"], padding, strict=True):
        state = [np.where(skipped[:, None], 0, part) for part in step(cell, x, state, **weights)]
        outputs.append(state[0])
    return [np.stack(outputs), *state]


@st.composite
def problems(draw):
    cell, rng = draw(cells), np.random.default_rng(draw(st.integers(0, 2**16)))
    # The larger sizes share the batch among threads, and pack the weights.
    steps, batch = draw(st.integers(1, 4)), draw(st.sampled_from([1, 2, 7, 8, 19]))
    width, units = draw(st.integers(1, 5)), draw(st.sampled_from([1, 3, 16, 21, 70]))
    projects = cell.name == "lstm" and draw(st.booleans())
    outputs, gates = draw(st.sampled_from([2, 67])) if projects else units, cell.gates * units
    shapes = {"x": (steps, batch, width), "h": (batch, outputs), "c": (batch, units)}
    shapes |= {"input": (width, gates), "recurrent": (outputs, gates), "bias": (gates,)}
    if cell.states == 1:
        del shapes["c"]
    if cell == GRU_RESET_AFTER or (cell != GRU and draw(st.booleans())):
        shapes["state_bias"] = (gates,)
    if projects:
        shapes["projection"] = (units, outputs)
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    arrays = {name: (rng.standard_normal(shape) * shape[0] ** -0.5).astype(dtype) for name, shape in shapes.items()}
    padding = rng.random((steps, batch)) < draw(st.sampled_from([0, 0.3]))
    arrays["x"][padding] = 0
    tensors = {name: t7.from_numpy(array.copy(order=draw(st.sampled_from("CF")))) for name, array in arrays.items()}
    return cell, padding, arrays, tensors, rng


def weights_of(cell, tensors):
    return Weights(cell, *map(tensors.get, ("input", "recurrent", "bias", "state_bias", "projection")))


def run(cell, padding, tensors):
    state = [tensors[name] for name in "hc"[: cell.states]]
    return passes.run(weights_of(cell, tensors), tensors["x"], state, padding.any())


def tolerance(arrays):
    return 2e-4 if arrays["x"].dtype == np.float32 else 1e-10


@given(problems())
def test_forward(problem):
    cell, padding, arrays, tensors, _ = problem
    record = run(cell, padding, tensors)
    found = [passes.after_first(record["outputs"]), *passes.last_state(weights_of(cell, tensors), record)]
    for actual, expected in zip(found, reference(cell, padding, arrays), strict=True):
        np.testing.assert_allclose(np.asarray(actual), expected, atol=tolerance(arrays), rtol=tolerance(arrays))
    assert all(np.array_equal(tensors[name], array) for name, array in arrays.items())


@given(problems())
def test_backward(problem):
    cell, padding, arrays, tensors, rng = problem
    seeds = [rng.standard_normal(y.shape).astype(arrays["x"].dtype) for y in reference(cell, padding, arrays)]
    record, (gradient, *last) = run(cell, padding, tensors), map(t7.tensor, seeds)
    gradients = {name: t7.zeros_like(tensor) for name, tensor in tensors.items()}
    of_inputs = passes.backpropagate(weights_of(cell, tensors), record, gradient, last)
    for scale in (0.25, 0.75):
        passes.accumulate(weights_of(cell, gradients), record, scale)
    for name, found in (gradients | dict(zip("xhc", of_inputs, strict=False))).items():
        direction = rng.standard_normal(arrays[name].shape)
        moved = reference(cell, padding, arrays | {name: arrays[name] + 1e-20j * direction})
        expected = sum((y.imag * seed).sum() for y, seed in zip(moved, seeds, strict=True)) / 1e-20
        terms = np.asarray(found) * direction
        assert abs(terms.sum() - expected) <= tolerance(arrays) * (1 + np.linalg.norm(terms)), name


def test_saturated_gates_stay_finite():
    weights = Weights(lstm("ifoc"), t7.ones(1, 4), t7.ones(1, 4), t7.zeros(4))
    record = passes.run(weights, t7.DoubleTensor([[[1e300]], [[-1e300]]]), [None, None])
    assert np.asarray(passes.after_first(record["outputs"])).ravel().tolist() == pytest.approx([np.tanh(1), 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": (0, 1, 1, 3)}, "each of the gates"),
        ({"weights": [t7.zeros(3, 8)]}, "state's weight"),
        ({"weights": [t7.zeros(2, 8)] * 3}, "3 weights"),
        ({"mask": t7.ByteTensor(3, 5)}, "the mask"),
        ({"gates": t7.zeros(5, 3, 7)}, "4 gates"),
        ({"biases": [t7.zeros(7)]}, "the bias"),
        ({"state": [t7.zeros(3, 2)]}, "2 tensors"),
        ({"state": [t7.zeros(3, 2), t7.zeros(2, 2)]}, "the state"),
    ],
)
def test_operands_that_do_not_fit_are_refused(change, message):
    arguments = {"cell": "lstm", "order": (0, 1, 2, 3), "weights": [t7.zeros(2, 8)], "mask": None}
    arguments |= {"gates": t7.zeros(5, 3, 8), "biases": [t7.zeros(8)], "state": [t7.zeros(3, 2)] * 2}
    with pytest.raises(ValueError, match=message):
        kernels.recur(*(arguments | change).values())


def test_gates_that_share_memory_with_the_weights_are_refused():
    gates = t7.zeros(1, 2, 2)
    with pytest.raises(ValueError, match="share memory"):
        kernels.recur("tanh", (0,), [gates[0]], None, gates, [t7.zeros(2)], [t7.zeros(2, 2)])
