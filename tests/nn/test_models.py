"""Whole models: editing, converting, sharing, printing, and what their errors say."""

import numpy as np
import pytest

import torch7rs as t7
from torch7rs import nn
from torch7rs.testing import assert_close

TIED = ("weight", "bias", "gradWeight", "gradBias")


def chain(*modules, container=None):
    container = nn.Sequential() if container is None else container
    for module in modules:
        container.add(module)
    return container


def mlp():
    return chain(nn.Linear(3, 4), nn.Tanh(), chain(nn.Linear(4, 2), nn.Sigmoid()))


def siamese():
    tower = nn.Linear(3, 2)
    return chain(tower, tower.clone(*TIED), container=nn.ParallelTable())


def test_every_layer_keeps_its_activations():
    model, x = mlp(), t7.randn(5, 3)
    y = model.forward(x)
    first = model.get(0)
    assert_close(first.output, x @ first.weight.t() + first.bias)
    assert_close(model.get(1).output, t7.tanh(first.output))
    assert model.output is y is model.get(2).get(1).output


def test_arrays_take_the_type_of_the_model():
    model, x = mlp().float(), np.arange(6).reshape(2, 3)
    assert_close(model(x), model.forward(t7.FloatTensor(x)))
    assert_close(model(x / 7), model.forward(t7.FloatTensor(x / 7)))
    assert [y.type() for y in siamese().float()([x, x])] == ["torch.FloatTensor"] * 2
    assert nn.BatchNormalization(3, affine=False).float()(x).type() == "torch.FloatTensor"
    assert nn.Tanh()(x.astype(np.float32)).type() == "torch.FloatTensor"


def test_an_in_place_layer_leaves_the_callers_array_alone():
    x = np.array([-1.0, 1.0])
    assert nn.ReLU(True)(x).tolist() == [0, 1]
    assert x.tolist() == [-1, 1]


def test_positions_count_from_zero():
    a, b, c = nn.Tanh(), nn.Abs(), nn.Exp()
    model = chain(a, c).insert(b, 1)
    assert list(model.modules) == [a, b, c] and model.get(-1) is c and len(model) == model.size() == 3
    model.forward(t7.ones(2))
    assert model.remove() is c and model.output is b.output
    assert model.remove(0) is a
    for refused in (lambda: model.get(1), lambda: model.remove(1), lambda: model.insert(a, 2)):
        with pytest.raises(IndexError, match="out of range"):
            refused()
    with pytest.raises(TypeError, match="holds modules"):
        model.add(nn.Tanh)
    assert list(model.modules) == [b]


def test_a_saved_empty_container_can_be_filled():
    assert t7.deserialize(t7.serialize(nn.Sequential())).add(nn.Abs()).forward(t7.Tensor([-2])).tolist() == [2]


def test_modules_are_listed_found_and_replaced():
    model = mlp()
    inner = model.get(2)
    assert model.listModules() == [model, model.get(0), model.get(1), inner, inner.get(0), inner.get(1)]
    assert model.findModules("nn.Linear") == ([model.get(0), inner.get(0)], [model, inner])
    model.replace(lambda module: nn.ReLU() if isinstance(module, nn.Sigmoid) else module)
    assert isinstance(inner.get(1), nn.ReLU)


def test_the_mode_reaches_every_module():
    model = mlp()
    assert {module.train for module in model.evaluate().listModules()} == {False}
    assert {module.train for module in model.training().listModules()} == {True}


def test_conversion_keeps_ties_and_indices():
    model = chain(siamese(), nn.SpatialMaxPooling(2, 2))
    flat = model.getParameters()[0].clone()
    assert model.float() is model and model.type() == "torch.FloatTensor"
    a, a_bias, b, _ = model.parameters()
    assert a.type() == "torch.FloatTensor" and a.isSetTo(b) and a.storage() is a_bias.storage()
    assert_close(a.storage().tolist(), flat.float().tolist())
    assert model.get(1).indices.type() == "torch.LongTensor"
    with pytest.raises(ValueError, match="CudaTensor"):
        model.type("torch.CudaTensor")


def test_a_cache_keeps_ties_between_models():
    (a, b), cache = siamese().modules, {}
    assert a.type("torch.FloatTensor", cache).weight.isSetTo(b.type("torch.FloatTensor", cache).weight)


def test_flat_parameters_are_views_with_ties_counted_once():
    model = siamese()
    before = [parameter.clone() for parameter in model.parameters()]
    weights, gradients = model.getParameters()
    assert weights.shape == gradients.shape == (8,)
    assert_close(model.parameters(), before, atol=0)
    weights.fill(2)
    model.backward([t7.ones(3)] * 2, model.forward([t7.ones(3)] * 2))
    assert gradients.tolist() == [16] * 8


def test_flattening_leaves_out_what_was_removed():
    model = mlp()
    model.getParameters()
    model.remove(0)
    before = t7.cat([parameter.view(-1) for parameter in model.parameters()])
    assert_close(model.getParameters()[0], before, atol=0)


def test_tied_weights_need_tied_gradients():
    layer = nn.Linear(3, 3)
    model = chain(layer, layer.clone("weight"))
    storage = layer.weight.storage()
    with pytest.raises(ValueError, match="gradWeight"):
        model.getParameters()
    assert layer.weight.storage() is storage


def test_a_clone_shares_only_what_is_named():
    model = mlp()
    twin = model.clone("weight")
    for layer, other in zip(model.findModules("nn.Linear")[0], twin.findModules("nn.Linear")[0], strict=True):
        assert layer.weight.isSetTo(other.weight) and not layer.bias.isSetTo(other.bias)


def test_clearState_empties_the_model_and_not_the_callers_tensors():
    model, x = chain(nn.Identity(), mlp()), t7.randn(500, 3)
    size = len(t7.serialize(model))
    y = model.forward(x)
    model.backward(x, y)
    assert len(t7.serialize(model.clearState())) < 1.5 * size
    assert x.shape == (500, 3) and y.shape == (500, 2)


def test_the_three_ways_to_take_a_step_agree():
    models, x, gradient = [mlp()], t7.randn(5, 3), t7.randn(5, 2)
    models += [models[0].clone(), models[0].clone()]
    for model in models:
        model.forward(x)
    models[0].backward(x, gradient, 0.5)
    models[0].updateParameters(0.2)
    models[1].updateGradInput(x, gradient)
    models[1].accGradParameters(x, gradient)
    models[1].updateParameters(0.1)
    models[2].backwardUpdate(x, gradient, 0.1)
    assert_close(models[1].parameters(), models[0].parameters())
    assert_close(models[2].parameters(), models[0].parameters())


def test_a_first_layer_can_skip_its_gradInput():
    model, x = mlp(), t7.randn(5, 3)
    twin = model.clone()
    model.get(0).gradInput = None
    assert model.backward(x, model.forward(x)) is None
    twin.backward(x, twin.forward(x))
    assert_close(model.gradParameters(), twin.gradParameters())


def test_a_shared_MapTable_takes_one_step():
    model, inputs = nn.MapTable(nn.Linear(1, 1, False)), [t7.ones(1)] * 3
    model.get(0).weight.fill(1)
    model.backward(inputs, model.forward(inputs))
    model.updateParameters(0.25)
    assert [weight.item() for weight in model.parameters()] == [0.25] * 3


def test_subclasses_run_inside_containers():
    class Buffered(nn.Module):
        def updateOutput(self, input):
            return self.output.resizeAs(input).copy(input).mul(2)

        def updateGradInput(self, input, gradOutput):
            return self.gradInput.resizeAs(input).copy(gradOutput).mul(2)

    class OnlyForward(nn.Module):
        def forward(self, input):
            return input + 1

    model, x = chain(chain(Buffered(), Buffered(), container=nn.Concat(1))).float(), t7.FloatTensor([1])
    assert model.forward(x).tolist() == [2, 2]
    assert model.backward(x, t7.FloatTensor([1, 2])).tolist() == [6]
    assert chain(OnlyForward()).forward(x).tolist() == [2]
    assert str(Buffered()) == "Buffered"


def test_the_tree():
    branches = chain(chain(nn.SpatialConvolution(3, 8, 5, 3, 2, 1, 2, 1).noBias()), container=nn.ConcatTable())
    model = chain(branches.add(chain(nn.SpatialMaxPooling(3, 2))), nn.Bottle(nn.Linear(3, 2)))
    assert str(model).splitlines() == [
        "nn.Sequential {",
        "  [input -> (0) -> (1) -> output]",
        "  (0): nn.ConcatTable {",
        "    input",
        "      |`-> (0): nn.Sequential {",
        "      |      [input -> (0) -> output]",
        "      |      (0): nn.SpatialConvolution(3 -> 8, 5x3, 2,1, 2,1) without bias",
        "      |    }",
        "       `-> (1): nn.Sequential {",
        "             [input -> (0) -> output]",
        "             (0): nn.SpatialMaxPooling(3x2, 3,2)",
        "           }",
        "       ... -> output",
        "  }",
        "  (1): nn.Bottle @ nn.Linear(3 -> 2)",
        "}",
    ]


def test_the_tree_of_a_hostile_model_is_bounded_and_harmless():
    damaged = nn.Linear(1, 1)
    del damaged.weight
    model = chain(damaged, t7.Object("nn.\x1b[2J"))
    model.add(model).add(model)
    text = str(model)
    assert "(0): nn.Linear\n" in text and "\x1b" not in text and text.count("\n") < 50_000
    assert list(nn.missing_classes(model)) == ["nn.\x1b[2J"]


def test_a_files_text_cannot_reach_the_terminal_through_a_layer_or_an_error():
    assert str(nn.SelectTable("\x1b[2J")) == r"nn.SelectTable(\x1b[2J)"
    with pytest.raises(AttributeError, match=r"nn\.\\x1b\[2J has no field"):
        _ = t7.Object("nn.\x1b[2J").weight


@pytest.mark.parametrize(
    ("input", "kind", "message"),
    [
        (lambda: t7.ones(2, 5), ValueError, r"nn.Linear at modules\[0\]: .* \(3,\) or \(N, 3\), got \(2, 5\)$"),
        (lambda: t7.ones(3).float(), TypeError, r"nn.Linear at modules\[0\]: .*\.double\(\)"),
        (lambda: [t7.ones(3)], TypeError, r"nn.Linear at modules\[0\]: expected a tensor, got a list"),
    ],
)
def test_a_wrong_input_names_the_layer(input, kind, message):
    with pytest.raises(kind, match=message):
        mlp().forward(input())


def test_backward_needs_a_forward():
    with pytest.raises(ValueError, match="forward must run before backward"):
        mlp().backward(t7.ones(3), t7.ones(2))


def test_positions_in_errors_are_whole_paths():
    model, x = mlp(), t7.ones(3)
    model.forward(x)
    with pytest.raises(ValueError, match=r"^nn.Linear at modules\[0\]: expected a gradOutput of shape \(4,\)"):
        chain(model.get(0)).backward(x, t7.ones(2))
    del model.get(2).get(0).weight
    with pytest.raises(ValueError, match=r"^nn.Linear at modules\[2\].modules\[0\]: the field 'weight' is missing"):
        model.forward(x)


def test_a_model_with_unknown_classes_does_everything_but_run():
    strange = t7.Object("nn.Strange", {"weight": t7.ones(2), "modules": [nn.Linear(1, 1), t7.Object("my.Odd")]})
    model = t7.deserialize(t7.serialize(chain(t7.Object("my.Odd"), strange))).evaluate().float().clearState()
    assert model.get(1).weight.type() == "torch.FloatTensor" and model.get(1).modules[0].train is False
    assert len(model.listModules()) == 5 and "nn.Linear(1 -> 1)" in str(model)
    assert nn.missing_classes(model) == {
        "my.Odd": ["modules[0]", "modules[1].modules[1]"],
        "nn.Strange": ["modules[1]"],
    }
    with pytest.raises(NotImplementedError, match=r"(?s)my.Odd at modules\[0\], .*nn.Strange at .*register_class"):
        model.forward(t7.ones(2))
