"""Calls that would overwrite what the caller did not mean them to."""

import numpy as np
import pytest

import torch7rs as t7

FORMS = {
    "out": lambda result: t7.add(t7.ones(4), 1, out=result),
    "leading": lambda result: t7.add(result, t7.ones(4), 1),
    "receiver": lambda result: result.add(t7.ones(4), 1),
    "creation": lambda result: t7.ones(result, 4),
    "random": lambda result: t7.rand(result, 4),
    "product": lambda result: t7.mm(result, t7.ones(2, 2), t7.ones(2, 2)),
    "several": lambda result: t7.sort(t7.ones(4), out=(result, t7.LongTensor())),
    "axis": lambda result: t7.sum(t7.ones(2, 4), axis=0, out=result),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_result_never_grows_over_another_tensor(form):
    whole, array, state = t7.zeros(6), np.zeros(6), t7.getRNGState()
    for part in (whole[:2], whole[::2], t7.from_numpy(array)[:2]):
        shape = part.shape
        with pytest.raises(ValueError, match="would overwrite"):
            FORMS[form](part)
        assert part.shape == shape
    assert not whole.any() and not array.any() and t7.getRNGState().equal(state)


@pytest.mark.parametrize("form", FORMS)
def test_results_that_take_nothing_from_others(form):
    whole, alone = t7.zeros(8), t7.zeros(6)[:2]
    storage = alone.storage()
    for result in (alone, whole[:6], whole[:6].view(2, 3).t(), whole[6:]):
        FORMS[form](result)
        assert result.nElement() == 4
    assert alone.storage() is storage and not whole[4:6].any()


def test_a_column_is_not_laid_out_over_its_neighbours():
    grid = t7.zeros(3, 3)
    with pytest.raises(ValueError, match="would overwrite"):
        t7.sum(t7.ones(3, 2), 1, out=grid[:, 0])


def test_lua_resizes_a_result_as_torch7_does():
    whole = t7.zeros(6)
    t7.lua.Runtime().eval("function(result) torch.add(result, torch.ones(4), 1) end")(whole[:2])
    assert whole.tolist() == [2, 2, 2, 2, 0, 0]


def test_probabilities_are_not_overwritten():
    p = t7.Tensor([0, 1, 1, 0])
    with pytest.raises(TypeError, match=r"p\.clone\(\)\.bernoulli\(p\).*p\.bernoulli\(\)"):
        t7.bernoulli(p)
    assert p.clone().bernoulli(p).equal(p) and t7.bernoulli(t7.ones(4), p).equal(p)


@pytest.mark.parametrize("name", ["uniform", "normal", "logNormal", "cauchy", "exponential"])
def test_nor_are_other_parameters(name):
    function, x = getattr(t7, name), t7.zeros(3)
    complete = (1,) if name == "exponential" else (1, 2)
    for count in range(len(complete)):
        with pytest.raises(TypeError, match=f"x.{name}"):
            function(x, *complete[:count])
    assert not x.any()
    assert function(x, *complete) is x and x.all()
