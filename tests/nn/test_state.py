"""A model's weights: as flat vectors, by name, and through a container's subscripts."""

import numpy as np
import pytest

import torch7rs as t7
from support.nn_cases import filled, graph
from torch7rs import nn
from torch7rs.testing import assert_close

TIED = ("weight", "bias", "gradWeight", "gradBias")


def network():
    return filled(nn.Sequential(), nn.Linear(3, 4), nn.BatchNormalization(4), filled(nn.Sequential(), nn.Linear(4, 2)))


def test_getParameters_gives_the_same_pair_again():
    model = network()
    weights, gradients = model.getParameters()
    for same in (model, model.double(), model.clone(*TIED), nn.Sequential().add(model)):
        again = same.getParameters()
        assert again[0] is weights and again[1] is gradients
    weights.fill(3)
    assert all(parameter.eq(3).all() for parameter in model.parameters())


@pytest.mark.parametrize(
    "move",
    [
        lambda model: model.float(),
        lambda model: model[0].float(),
        lambda model: model[2].getParameters(),
        lambda model: filled(nn.Sequential(), model, nn.Linear(2, 2)).getParameters(),
        lambda model: model.share(network(), "weight"),
    ],
)
def test_a_pair_that_the_weights_have_left_raises(move):
    model = network()
    weights, gradients = model.getParameters()
    bias = model[0].bias.clone()
    move(model)
    for use in (lambda: weights.add(-0.1, gradients), gradients.zero, weights.numpy):
        with pytest.raises(ValueError, match="getParameters"):
            use()
    assert_close(model[0].bias.double(), bias, atol=1e-7)


def test_converting_a_copy_leaves_the_pair_alone():
    model = network()
    weights, _ = model.getParameters()
    model.clone().float(), model.clone(*TIED).float()
    weights.fill(2)
    assert model[0].weight.eq(2).all()


def test_a_pair_saved_with_its_model_stays_its_pair():
    model = network()
    model, weights = t7.deserialize(t7.serialize([model, model.getParameters()[0]]))
    assert model.getParameters()[0].isSetTo(weights)


def test_names_are_pytorchs():
    model = network()
    learned = ["0.weight", "0.bias", "1.weight", "1.bias", "2.0.weight", "2.0.bias"]
    assert list(model.state_dict()) == [*learned[:4], "1.running_mean", "1.running_var", *learned[4:]]
    assert [name for name, _ in model.named_parameters()] == learned
    assert all(x is y for (_, x), y in zip(model.named_parameters(), model.parameters(), strict=True))
    assert len(graph().state_dict()) == 4


def test_tied_parameters_are_named_once_and_stored_twice():
    layer = nn.Linear(2, 2, False)
    model = filled(nn.Sequential(), layer, layer.clone(*TIED))
    assert list(dict(model.named_parameters())) == ["0.weight"] and list(model.state_dict()) == ["0.weight", "1.weight"]


def test_a_state_loads_in_place_from_tensors_or_arrays():
    source, model, x = network(), network().float(), np.ones((2, 3))
    source(t7.randn(5, 3))
    weights, _ = model.getParameters()
    model.load_state_dict({name: np.asarray(value) for name, value in source.state_dict().items()})
    assert_close(model.eval()(x).double(), source.eval()(x), atol=1e-5)
    assert_close(weights, source.getParameters()[0].float())


def test_a_state_that_does_not_fit_changes_nothing():
    model, state = network(), network().state_dict()
    before = t7.serialize(model)
    with pytest.raises(ValueError, match=r"'2.0.bias' has shape \(3,\), but the model's has \(2,\)"):
        model.load_state_dict(state | {"2.0.bias": t7.ones(3)})
    state["extra"] = state.pop("0.bias")
    with pytest.raises(ValueError, match=r"lacks '0.bias'; the model has no 'extra'"):
        model.load_state_dict(state)
    assert t7.serialize(model) == before
    assert model.load_state_dict(state, strict=False) == (["0.bias"], ["extra"])
    assert model[0].weight.equal(state["0.weight"])


def test_a_container_is_a_list_of_modules_and_a_table_of_fields():
    model, x = network().float().eval(), t7.FloatTensor(2, 3).normal()
    first, middle, last = model
    assert len(model) == 3 and model[-1] is last and middle in model and "modules" in model
    assert model["modules"][0] is first and list(reversed(model)) == [last, middle, first]
    assert_close(model[2:](model[:2](x)), model(x))
    model[1] = nn.Tanh()
    del model[0]
    assert [t7.typename(layer) for layer in model] == ["nn.Tanh", "nn.Sequential"]
    assert nn.ConcatTable() and not len(nn.ConcatTable())
    with pytest.raises(TypeError, match="only a Sequential"):
        nn.ConcatTable()[:1]
    with pytest.raises(IndexError, match="out of range"):
        model[2]


def test_type_looks_inside_an_old_model():
    for model in (network().float(), filled(nn.Sequential(), nn.Tanh()).float()):
        for module in model.listModules():
            del module["_type"]
        del model["output"], model["gradInput"]
        assert model.type() == "torch.FloatTensor"
