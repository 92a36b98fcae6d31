"""Every layer exports, and the export agrees with it at the example's size and at others."""

import pytest

from support.exports import (
    assert_agrees,
    assert_right_at_other_sizes,
    is_random,
    predicted,
    single,
    through_onnx,
    through_pytorch,
)
from support.nn_cases import LAYERS


@pytest.mark.parametrize("export", [through_onnx, through_pytorch])
@pytest.mark.parametrize("case", [case for case in LAYERS if not is_random(case.build())], ids=lambda case: case.name)
def test_the_export_computes_what_forward_does(case, export, tmp_path):
    layer, input, _ = case.make()
    layer, input = layer.float(), single(input)
    signature, run = export(layer, input, tmp_path)
    assert_agrees(run(input), predicted(layer, input))
    assert_right_at_other_sizes(layer, input, signature, run)
