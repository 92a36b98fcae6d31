import json
import math
from pathlib import Path

import numpy as np
import pytest

import torch7rs as t7
from support.t7_graphs import sample


@pytest.fixture
def inspect(cli):
    def run(value, *options):
        t7.save("a.t7", value)
        return cli("inspect", "a.t7", *options).out

    return run


def test_the_tree_shows_classes_sizes_and_sharing(inspect):
    assert inspect(sample(), "--depth", "3").splitlines() == [
        "table of 10 entries",
        "  epoch: 7",
        "  rate: 0.1",
        "  done: false",
        "  animals: list of 2 entries",
        "    0: zoo.Animal (version 2)",
        "      name: 'caf\xe9 \\udcff'",
        "      weight: torch.FloatTensor 2x3, shares storage with tied",
        "    1: zoo.Animal (version 2), same as animals.0",
        "  tied: torch.FloatTensor 2x2",
        "  labels: torch.LongTensor 2",
        "  pixels: torch.ByteStorage 4",
        "  hook: function, 10 bytes of bytecode",
        "    upvalues: list of 1 entry",
        "      0: table of 3 entries ...",
        "  keys: table of 3 entries",
        "    1: 'one'",
        "    true: 'true'",
        "    <key 2>: zoo.Animal (version 2), same as animals.0",
        "    <value 2>: 'object'",
        "  root: table of 10 entries, same as the root",
        "",
        "3 tensors with 12 elements, in 3 storages of 44 bytes; 6 parameters",
    ]


@pytest.mark.parametrize(
    ("value", "line"),
    [(None, "nil"), (t7.IntTensor(), "torch.IntTensor (empty)"), (t7.ones(2), "torch.DoubleTensor 2")],
)
def test_a_lone_value(inspect, value, line):
    assert inspect(value).splitlines()[0] == line


def test_long_tables_and_strings_are_elided(inspect):
    out = inspect(["x" * 5000, *range(1000)])
    assert "(5,000 characters)" in out and "... and 961 more" in out and len(out) < 1000
    assert "999: 999" in inspect(list(range(1000)), "--entries", "0")


@pytest.mark.parametrize("options", [[], ["--json"], ["--fields"]])
def test_control_characters_are_escaped(inspect, options):
    evil = "\x1b[2J\x07\r\x9b\u202e"
    unknown = t7.Object(f"nn.{evil}", {evil: evil})
    out = inspect({evil: [evil, unknown], "model": t7.Object("nn.Sequential", {"modules": [unknown]})}, *options)
    assert out.replace("\n", "").isprintable() and "[2J" in out


def test_stats(inspect):
    values = np.random.default_rng(0).normal(1e6, 2, 200_000)
    data = {"x": values, "holes": np.array([1, math.nan, 3, math.inf]), "huge": t7.ones(1).expand(2**40)}
    x, holes, huge = (entry["stats"] for entry in json.loads(inspect(data, "--stats", "--json"))["value"]["entries"])
    expected = {"min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std(ddof=1)}
    assert x == pytest.approx(expected, rel=1e-9)
    assert (holes["mean"], holes["not_finite"], list(huge)) == (2, 2, ["skipped"])
    assert "[min 1, max 3, mean 2, std 1.41421, NaN or inf 2]" in inspect(data, "--stats")


def test_json_is_strict_and_holds_the_layout(inspect):
    report = json.loads(inspect([math.nan, t7.ones(2, 3).t()], "--json"), parse_constant=pytest.fail)
    assert report["totals"] == {"tensors": 1, "elements": 6, "storages": 1, "storage_bytes": 48, "parameters": 0}
    assert report["value"]["entries"] == [
        {"key": 0, "type": "number", "value": "nan"},
        {"key": 1, "type": "torch.DoubleTensor", "size": [3, 2], "stride": [1, 3], "offset": 0},
    ]


def test_further_values_are_mentioned(cli):
    Path("two.t7").write_bytes(t7.serialize(1) + t7.serialize(2))
    assert "12 bytes after this first value" in cli("inspect", "two.t7").out


def test_a_model_is_shown_as_its_layers(inspect):
    first = t7.nn.Linear(3, 3)
    model = t7.nn.Sequential().add(first).add(t7.nn.Tanh()).add(first.clone("weight"))
    out = inspect(model)
    assert out.startswith(str(model)) and "model with 15 parameters; it can run" in out
    assert "modules.2.weight: torch.DoubleTensor 3x3, shares storage with modules.0.weight" in out
    assert "gradWeight" not in out and "gradWeight" in inspect(model, "--fields")


def test_a_model_that_cannot_run_says_why(inspect):
    checkpoint = {"net": t7.Object("nn.Sequential", {"modules": [t7.nn.Tanh(), t7.Object("nn.Exotic")]})}
    out = inspect(checkpoint)
    assert "cannot run" in out and "nn.Exotic at modules[1]" in out
    model = json.loads(inspect(checkpoint, "--json"))["value"]["entries"][0]["model"]
    assert (model["can_run"], model["missing_classes"]) == (False, {"nn.Exotic": ["modules[1]"]})


def test_a_damaged_model_is_shown_as_its_fields(inspect):
    out = inspect(t7.Object("nn.Linear", {"weight": "not a tensor"}))
    assert "damaged" in out and "weight: 'not a tensor'" in out


def test_a_model_in_training_mode_says_so(inspect):
    model = t7.nn.Sequential().add(t7.nn.Dropout())
    assert "is in training mode" in inspect(model)
    assert json.loads(inspect(model, "--json"))["value"]["model"]["training"]
    model.evaluate()
    assert "training mode" not in inspect(model)


def test_a_model_with_its_own_forward_function_cannot_run(inspect):
    layer = t7.nn.Tanh()
    layer["updateOutput"] = t7.LuaFunction(b"opaque")
    out = inspect(t7.nn.Sequential().add(layer))
    assert "cannot run" in out and "updateOutput" in out


@pytest.mark.parametrize(
    ("layer", "field", "value"),
    [
        (t7.nn.SpatialConvolution(3, 4, 3, 3), "weight", t7.zeros(3, 3, 3, 4)),
        (t7.nn.SpatialMaxPooling(2, 2), "kW", None),
        (t7.nn.SpatialBatchNormalization(5), "running_var", None),
        (t7.nn.Linear(3, 2), "weight", None),
    ],
    ids=["weight layout", "window", "statistics", "no weight"],
)
def test_a_layer_whose_fields_suit_no_input_cannot_run(inspect, layer, field, value):
    model = t7.nn.Sequential().add(t7.nn.Tanh()).add(layer).evaluate()
    assert "it can run" in inspect(model)
    layer[field] = value
    assert "it cannot run" in inspect(model)


@pytest.mark.parametrize(("planes", "verdict"), [(16, "it can run"), (8, "takes 8 planes but is given 16")])
def test_layers_must_agree_on_their_planes(inspect, planes, verdict):
    nn = t7.nn
    model = nn.Sequential().add(nn.SpatialConvolution(3, 16, 3, 3)).add(nn.LeakyReLU())
    model.add(nn.SpatialUpSamplingNearest(2)).add(nn.SpatialBatchNormalization(planes))
    assert verdict in inspect(model.evaluate())


def test_an_input_gives_sizes_and_multiply_adds(inspect):
    nn = t7.nn
    model = nn.Sequential().add(nn.SpatialConvolution(3, 4, 3, 3)).add(nn.SpatialFullConvolution(4, 2, 2, 2, 2, 2))
    model.add(nn.Dropout()).add(nn.View(-1, 72)).add(nn.ConcatTable().add(nn.Linear(72, 10)).add(nn.Identity()))
    lines = [" ".join(line.split()) for line in inspect({"net": model}, "--input", "2x3x5x5").splitlines()]
    assert lines[1:] == [
        "modules[0] nn.SpatialConvolution 2x4x3x3 1,944",
        "modules[1] nn.SpatialFullConvolution 2x2x6x6 576",
        "modules[2] nn.Dropout 2x2x6x6",
        "modules[3] nn.View 2x72",
        "modules[4] nn.ConcatTable [2x10, 2x72] 1,440",
        "modules[4].modules[0] nn.Linear 2x10 1,440",
        "modules[4].modules[1] nn.Identity 2x72",
        "",
        "output [2x10, 2x72]; 3,960 multiply-adds",
    ]


@pytest.mark.parametrize(
    ("layer", "each_step"),
    [(t7.nn.SeqLSTM(3, 5), 4 * 5 * (3 + 5)), (t7.nn.Sequencer(t7.nn.Linear(3, 5)), 3 * 5)],
    ids=["lstm", "sequencer"],
)
def test_a_recurrent_layer_counts_every_step(inspect, layer, each_step):
    report = json.loads(inspect(layer, "--input", "7x2x3", "--json"))
    assert (report["output"], report["multiply_adds"]) == ([7, 2, 5], 7 * 2 * each_step)


def test_an_input_that_does_not_fit_names_the_layer(cli):
    t7.save("a.t7", t7.nn.Sequential().add(t7.nn.Linear(3, 2)))
    assert "nn.Linear at modules[0]" in cli("inspect", "a.t7", "--input", "1x4", code=1).err
    assert "1x3x224x224" in cli("inspect", "a.t7", "--input", "1,4", code=2).err
