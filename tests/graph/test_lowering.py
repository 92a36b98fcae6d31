"""Lowering: users' own classes, in-place layers, free sizes, and layers that stay opaque."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import torch7rs as t7
from support.nn_cases import filled
from support.recurrent_cases import chain
from torch7rs import graph, nn
from torch7rs.testing import assert_close


def free_sizes(model, *shape):
    (x,) = graph.lower(model, t7.zeros(*shape), free=True).inputs
    return tuple(size if isinstance(size, int) else None for size in x.shape)


class Cube(nn.Module):
    def updateOutput(self, input):
        self.output = input * input * input
        return self.output


class Lowered(Cube):
    def __init__(self, lowering):
        super().__init__()
        self.lowering = lowering

    def lower(self, graph, input):
        return self.lowering(graph, input)


class Doubled(nn.Linear):
    def updateOutput(self, input):
        return super().updateOutput(input) * 2


def test_a_class_without_a_lowering_is_named_with_its_position():
    model = chain(nn.Tanh(), filled(nn.ConcatTable(), nn.Identity(), Cube()))
    with pytest.raises(graph.LoweringError, match=r"^Cube at modules\[1\]\.modules\[1\]: .*define lower"):
        graph.lower(model, t7.zeros(2))


def test_an_overridden_forward_pass_does_not_inherit_the_lowering():
    with pytest.raises(graph.LoweringError, match="Doubled overrides updateOutput"):
        graph.lower(Doubled(2, 2), t7.zeros(2))
    patched = nn.Tanh()
    patched.updateOutput = t7.LuaFunction(b"")
    with pytest.raises(graph.LoweringError, match="its own updateOutput"):
        graph.lower(patched, t7.zeros(2))


def test_a_wrong_size_is_blamed_on_its_layer():
    with pytest.raises(ValueError, match=r"^nn.Linear at modules\[1\]: .*\(4, 3\)"):
        graph.lower(chain(nn.Linear(2, 3), nn.Linear(2, 3)), t7.zeros(4, 2))


def test_shapes_are_found_without_memory_and_weights_are_not_copied():
    conv = nn.SpatialConvolution(3, 64, 3, 3, 2, 2, 1, 1)
    model = chain(conv, nn.SpatialBatchNormalization(64), nn.ReLU(True), nn.Dropout(), nn.SpatialMaxPooling(2, 2))
    lowered = graph.lower(model, graph.Variable((1000, 3, 40_000, 40_000), "float64"))
    assert [(node.op, len(node.outputs)) for node in lowered.nodes] == [
        ("conv", 1), ("batch_norm", 1), ("relu", 1), ("max_pool", 1)
    ]  # fmt: skip
    assert lowered.outputs[0].shape == (1000, 64, 10_000, 10_000)
    assert lowered.nodes[0].inputs[1].value.storage() is conv.weight.storage()


def test_a_lone_sample_stays_in_its_batch_between_layers():
    model = chain(nn.SpatialConvolution(3, 3, 1, 1), nn.ReLU(True), nn.SpatialMaxPooling(2, 2))
    ops = [node.op for node in graph.lower(model, t7.zeros(3, 4, 4)).nodes]
    assert ops == ["reshape", "conv", "relu", "max_pool", "reshape"]


@pytest.mark.parametrize(
    "view",
    [
        nn.Identity(),
        nn.View(-1),
        nn.Transpose((1, 2)),
        nn.Narrow(2, 2, 2),
        chain(nn.SplitTable(2), nn.SelectTable(2)),
        chain(nn.View(2, 6), nn.SplitTable(1), nn.SelectTable(-1), nn.Unsqueeze(1)),
    ],
)
def test_an_in_place_layer_shows_wherever_its_memory_does(view):
    branches = nn.View(6, 2), nn.Tanh(), chain(view, nn.AddConstant(5, True)), nn.Tanh(), nn.Identity()
    model, x = filled(nn.ConcatTable(), *branches), t7.randn(3, 4)
    assert_close(graph.run(graph.lower(model, x), [x]), model.forward(x.clone()))


def test_a_sum_in_place_sees_each_of_its_steps_through_a_repeated_operand():
    model, x = chain(filled(nn.ConcatTable(), *[nn.Identity()] * 3), nn.CAddTable(True)), t7.ones(2)
    assert nn.compile(model)(x).tolist() == model.forward(x).tolist() == [4, 4]


def test_sizes_are_free_unless_the_model_depends_on_them():
    features = chain(nn.SpatialConvolution(3, 4, 3, 3), nn.SpatialMaxPooling(2, 2))
    assert free_sizes(features, 1, 3, 8, 8) == (None, 3, None, None)
    assert free_sizes(chain(features, nn.View(36), nn.Linear(36, 2)), 2, 3, 8, 8) == (None, 3, 8, 8)
    assert free_sizes(chain(features, nn.View(-1, 36), nn.Linear(36, 2)), 1, 3, 8, 8) == (None, 3, 8, 8)
    pooled = chain(features, nn.SpatialAdaptiveAveragePooling(1, 1), nn.View(4).setNumInputDims(3))
    assert free_sizes(pooled, 1, 3, 8, 8) == (None, 3, None, None)
    assert free_sizes(chain(nn.SplitTable(2), nn.SelectTable(-1)), 2, 5, 3) == (None, None, None)
    assert free_sizes(nn.SplitTable(2), 2, 5, 3) == (None, 5, None)


@pytest.mark.parametrize(
    ("lowering", "width"),
    [
        (lambda graph, x: x / x.size(1), None),
        (lambda graph, x: x.narrow(1, 1, x.size(1) // 2), None),
        (lambda graph, x: x if x.size(1) > 4 else -x, 7),
        (lambda graph, x: x if x.size(1) % 2 else -x, 7),
        (lambda graph, x: x if x.size(1) == 9 else -x, 7),
        (lambda graph, x: x * (1 / x.size(1)), 7),
        (lambda graph, x: [x for _ in range(x.size(1))], 7),
    ],
)
def test_a_question_about_a_size_fixes_it(lowering, width):
    assert free_sizes(Lowered(lowering), 2, 7) == (None, width)


class Rectified(nn.Module):
    def updateOutput(self, input):
        self.output = input.cmax(0)
        return self.output


def test_a_layer_without_a_lowering_can_run_eagerly():
    model = chain(Doubled(4, 4), filled(nn.ConcatTable(), Rectified(), Cube()), nn.CAddTable())
    x = t7.randn(3, 4)
    lowered = graph.lower(model, x, eager=True)
    assert [node.op for node in lowered.nodes] == ["opaque", "opaque", "opaque", "add"]
    assert_close(graph.run(lowered, [x])[0], model.forward(x))


class Flattened(nn.Module):
    def updateOutput(self, input):
        self.output = input.view(-1)
        return self.output


def test_a_layer_without_a_lowering_can_return_a_view():
    model, x = filled(nn.ConcatTable(), chain(Flattened(), nn.ReLU(True)), nn.Tanh()), t7.randn(3, 4)
    assert_close(nn.compile(model)(x), model.forward(x.clone()))


class Positives(nn.Module):
    def updateOutput(self, input):
        self.output = input[input.gt(0)]
        return self.output


def test_compiling_freezes_the_weights_and_takes_any_size_from_any_thread():
    model = chain(nn.Linear(4, 3), nn.Dropout(), Cube(), nn.Tanh())
    compiled, inputs = nn.compile(model), [t7.randn(rows, 4) for rows in (1, 2, 3) * 8]
    expected = [model.evaluate().forward(x).clone() for x in inputs]
    model.get(0).weight.zero()
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), expected)


def test_a_model_whose_sizes_depend_on_the_elements_compiles():
    compiled = nn.compile(chain(Positives(), nn.MulConstant(2)))
    assert compiled(t7.DoubleTensor([1, -1, 3])).tolist() == [2, 6]


def test_an_input_without_elements_is_taken_or_refused_as_by_forward():
    assert nn.compile(nn.ReLU().float())(t7.FloatTensor()).nElement() == 0
    with pytest.raises(TypeError, match=r"nn\.Linear: expected a tensor"):
        nn.compile(nn.Linear(3, 2))([[1, 2, 3]])


def test_an_input_that_only_forward_takes_still_runs_compiled():
    compiled = nn.compile(Lowered(lambda graph, x: x.view(5)))
    assert compiled(t7.DoubleTensor([1, 2])).tolist() == [1, 8]


def test_a_compiled_model_can_be_sent_to_another_process():
    compiled, x = nn.compile(nn.Linear(3, 2).float()), t7.randn(4, 3).float()
    expected = compiled(x)
    assert_close(pickle.loads(pickle.dumps(compiled))(x), expected)
