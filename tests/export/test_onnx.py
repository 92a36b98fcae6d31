"""What an ONNX file holds, and how it is written."""

import sys

import onnx
import pytest

import torch7rs as t7
from support.exports import assert_agrees, assert_right_at_other_sizes, predicted, single, through_onnx
from support.nn_cases import filled
from support.recurrent_cases import chain
from torch7rs import nn
from torch7rs.export import _onnx


def u_net():
    down, up = nn.SpatialConvolution(2, 3, 4, 4, 2, 2, 1, 1), nn.SpatialFullConvolution(3, 2, 4, 4, 2, 2, 1, 1)
    return filled(nn.Concat(2), chain(down, nn.ReLU(True), up), nn.Identity()).float()


def test_a_u_net_keeps_its_height_and_width_free(tmp_path):
    model, x = u_net(), t7.randn(1, 2, 6, 8).float()
    signature, run = through_onnx(model, x, tmp_path)
    assert signature.inputs == [("batch", 2, "height", "width")]
    assert assert_right_at_other_sizes(model, x, signature, run) >= 6


@pytest.mark.parametrize(
    ("kernel", "stride", "pad"), [(2, 2, 0), (3, 2, 0), (3, 2, 1), (2, 2, 1), (3, 3, 1), (4, 3, 2)]
)
@pytest.mark.parametrize("kind", ["max", "padded", "inside"])
def test_poolings_that_round_up_are_right_at_every_size(kind, kernel, stride, pad, tmp_path):
    layer = (nn.SpatialMaxPooling if kind == "max" else nn.SpatialAveragePooling)(
        *[kernel] * 2, *[stride] * 2, pad, pad
    )
    layer = (layer.setCountExcludePad() if kind == "inside" else layer).ceil()
    x = t7.randn(1, 2, 7, 8).float()
    assert assert_right_at_other_sizes(layer, x, *through_onnx(layer, x, tmp_path)) == 14


@pytest.mark.parametrize("pad", [0, 1])
def test_an_average_keeps_a_window_beyond_the_input_only_without_any_padding(pad, tmp_path):
    layer, x = nn.SpatialAveragePooling(2, 2, 2, 4, pad, 0).ceil(), t7.randn(1, 2, 7, 4).float()
    assert layer.float().forward(x).size(2) == 3 - pad  # as in Torch7
    assert assert_right_at_other_sizes(layer, x, *through_onnx(layer, x, tmp_path)) == 14


@pytest.mark.parametrize("kind", [nn.SpatialMaxPooling, nn.SpatialAveragePooling])
def test_a_pooling_that_rounds_up_takes_an_input_just_smaller_than_its_window(kind, tmp_path):
    layer, x = kind(3, 3, 2, 2).ceil().float(), t7.randn(1, 2, 2, 2).float()
    assert_agrees(through_onnx(layer, x, tmp_path)[1](x), predicted(layer, x))
    assert_agrees([nn.compile(layer)(x).numpy()], predicted(layer, x))


def test_circular_padding_can_wrap_more_than_once(tmp_path):
    layer, x = nn.SpatialCircularPadding(5, 3, 0, 4), t7.randn(1, 1, 3, 2).float()
    assert_agrees(through_onnx(layer, x, tmp_path)[1](x), predicted(layer, x))


def test_free_sizes_are_named_after_where_they_come_from(tmp_path):
    model = filled(nn.ConcatTable(), nn.SpatialMaxPooling(2, 2), nn.SpatialMaxPooling(2, 3))
    signature = t7.export.to_onnx(model, tmp_path / "m.onnx", t7.zeros(2, 3, 6, 6))
    assert signature.inputs == [("batch", "channels", "height", "width")]
    assert [shape[2:] for shape in signature.outputs] == [
        ("output_height", "output_width"),
        ("output_height_2", "output_width"),
    ]


def test_a_dropout_of_planes_takes_rows_as_it_does_when_evaluating(tmp_path):
    layer, x = nn.SpatialDropout(0.3).float(), t7.randn(2, 3).float()
    assert_agrees(through_onnx(layer, x, tmp_path)[1](x), predicted(layer, x))


def test_a_double_model_runs_in_single_precision(tmp_path):
    model, x = nn.SpatialConvolution(2, 2, 3, 3), t7.randn(2, 2, 4, 4)
    assert_agrees(through_onnx(model, x, tmp_path)[1](single(x)), predicted(model, x))


def test_a_constant_feature_normalises_to_zero_without_eps(tmp_path):
    layer, x = nn.BatchNormalization(2, 0).float(), t7.randn(3, 2).float()
    layer.running_var[0] = 0
    assert_agrees(through_onnx(layer, x, tmp_path)[1](x), predicted(layer, x))


def test_nodes_and_weights_carry_the_layers_names(tmp_path):
    model = chain(nn.Linear(3, 3), chain(nn.Tanh(), nn.Linear(3, 2)))
    model.get(0).name = "fc6"
    t7.export.to_onnx(model, tmp_path / "m.onnx", t7.zeros(2, 3))
    written = onnx.load(tmp_path / "m.onnx").graph
    assert [node.name for node in written.node] == [
        "fc6",
        "modules.1.modules.0/nn.Tanh",
        "modules.1.modules.1/nn.Linear",
    ]
    assert {tensor.name for tensor in written.initializer} < set(t7.named_tensors(model))


@pytest.mark.parametrize("layer", [nn.LookupTable(4, 2), nn.OneHot(4), nn.char_rnn.OneHot(4)], ids=t7.typename)
def test_an_index_of_zero_is_an_error(layer, tmp_path):
    with pytest.raises(IndexError, match="count from 1"):
        nn.compile(layer)(t7.LongTensor([0, 1]))
    _, run = through_onnx(layer, t7.LongTensor([1, 2]), tmp_path)
    with pytest.raises(Exception, match="out of data bounds"):
        run(t7.LongTensor([0, 1]))


def test_large_weights_go_to_a_file_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(_onnx, "MAX_INLINE_BYTES", 10_000)
    model, x = chain(nn.Linear(50, 60), nn.Linear(60, 70)).float(), t7.randn(2, 50).float()
    assert_agrees(through_onnx(model, x, tmp_path)[1](x), predicted(model, x))
    assert (tmp_path / "model.onnx").stat().st_size < 2000 < (tmp_path / "model.onnx.data").stat().st_size


def test_a_failed_export_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("no space left")

    (path := tmp_path / "m.onnx").write_text("old")
    monkeypatch.setattr(_onnx.numpy_helper, "from_array", fail)
    with pytest.raises(OSError, match="no space"):
        t7.export.to_onnx(nn.Linear(2, 2), path, t7.zeros(2))
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_batch_of_one_that_the_model_drops_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="batch of two"):
        signature = t7.export.to_onnx(nn.View(6), tmp_path / "m.onnx", t7.zeros(1, 2, 3))
    assert signature == ([(1, 2, 3)], [(6,)])


def test_a_model_that_has_no_lowering_for_a_batch_of_two_exports_for_one(tmp_path):
    layer, x = nn.SpatialFractionalMaxPooling(2, 2, 2, 2).fixPoolingRegions().float(), t7.randn(1, 1, 5, 5).float()
    expected = predicted(layer, x)
    assert_agrees(through_onnx(layer, x, tmp_path)[1](x), expected)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, _onnx.__name__)
    with pytest.raises(ImportError, match=r'pip install ".\[onnx\]"'):
        t7.export.to_onnx(nn.Tanh(), tmp_path / "m.onnx", t7.zeros(2))
