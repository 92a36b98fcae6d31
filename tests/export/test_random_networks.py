"""Exports of random networks agree with them, at the example's size and at others."""

import pytest

from support.exports import (
    assert_agrees,
    assert_right_at_other_sizes,
    predicted,
    single,
    through_onnx,
    through_pytorch,
)
from support.networks import random_network


@pytest.mark.filterwarnings("ignore:the export takes only a batch of one")
@pytest.mark.parametrize("export", [through_onnx, through_pytorch])
@pytest.mark.parametrize("seed", range(80))
def test_the_export_computes_what_forward_does(seed, export, tmp_path):
    model, input = random_network(seed)
    expected, input = predicted(model, input), single(input)
    signature, run = export(model.float(), input, tmp_path)
    assert_agrees(run(input), expected)
    assert_right_at_other_sizes(model, input, signature, run)
