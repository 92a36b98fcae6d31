"""Every layer's lowering computes what its forward pass does."""

import pytest

import torch7rs as t7
from support.exports import is_random
from support.nn_cases import LAYERS, flat, mapped
from torch7rs import graph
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
