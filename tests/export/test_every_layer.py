"""Every layer exports, and the export agrees with it at the example's size and at others."""

import pytest

import torch7rs as t7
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
from support.recurrent_cases import chain
from torch7rs import nn


@pytest.mark.parametrize("export", [through_onnx, through_pytorch])
@pytest.mark.parametrize("case", [case for case in LAYERS if not is_random(case.build())], ids=lambda case: case.name)
def test_the_export_computes_what_forward_does(case, export, tmp_path):
    layer, input, _ = case.make()
    layer, input = layer.float(), single(input)
    signature, run = export(layer, input, tmp_path)
    assert_agrees(run(input), predicted(layer, input))
    assert_right_at_other_sizes(layer, input, signature, run)


@pytest.mark.parametrize("export", [through_onnx, through_pytorch])
def test_a_number_beyond_single_precision_is_infinite(export, tmp_path):
    model, x = chain(nn.Clamp(-1, 1e300), nn.Threshold(0, -1e39), nn.Padding(2, 1, None, 1e39)), t7.randn(2, 3).float()
    assert_agrees(export(model.float(), x, tmp_path)[1](x), predicted(model, x))


@pytest.mark.parametrize("export", [t7.export.to_onnx, t7.export.to_pytorch])
@pytest.mark.parametrize("example", [(2, 3), None, [], "model.onnx", t7.Tensor()])
def test_an_example_must_be_made_of_tensors(export, example, tmp_path):
    with pytest.raises(TypeError, match="the example input must be"):
        export(nn.Linear(3, 3), tmp_path / "out", example)
    assert not any(tmp_path.iterdir())
