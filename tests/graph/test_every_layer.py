"""Every layer's lowering computes what its forward pass does."""

import pytest

import torch7rs as t7
from support.exports import arrays, is_random, predicted
from support.nn_cases import LAYERS, case, filled, flat, mapped
from support.recurrent_cases import chain
from torch7rs import graph, nn
from torch7rs.testing import assert_close


@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case.name)
def test_the_graph_computes_what_forward_does(case):
    layer, input, _ = case.make()
    if is_random(layer):
        with pytest.raises(graph.LoweringError, match="random"):
            graph.lower(layer, input)
        return
    before = t7.serialize([layer, input])
    lowered = graph.lower(layer, input)
    found = graph.run(lowered, flat(input))
    assert t7.serialize([layer, input]) == before
    assert_close(found, flat(layer.evaluate().forward(mapped(t7.Tensor.clone, input))), rtol=1e-9, atol=1e-9)


def doubling_in_place(output):
    if isinstance(output, list):
        return filled(nn.ParallelTable(), *map(doubling_in_place, output))
    return nn.MulConstant(2, True) if t7.isTensor(output) else nn.Identity()


# What a scan returns never shares memory with its input.
DIRECT = [case for case in LAYERS if not (is_random(case.build()) or case.name.startswith("NormStabilizer"))]


@pytest.mark.parametrize("case", [*DIRECT, case("Power", (1,), (3,))], ids=lambda case: case.name)
def test_an_in_place_layer_after_it_reaches_the_input_only_if_forward_lets_it(case):
    layer, input, _ = case.make()
    after = doubling_in_place(layer.evaluate().forward(mapped(t7.Tensor.clone, input)))
    model = filled(nn.ConcatTable(), nn.Identity(), chain(layer, after))
    assert_close(arrays(nn.compile(model)(input)), predicted(model, input), rtol=1e-9, atol=1e-9)
