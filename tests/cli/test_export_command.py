import importlib.util
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import torch7rs as t7
from torch7rs import nn
from torch7rs._cli.convert import export

ROOT = Path(__file__).parents[2]
needs_runtime = pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs ONNX Runtime")


def classifier():
    model = nn.Sequential().add(nn.SpatialConvolution(3, 4, 3, 3)).add(nn.SpatialBatchNormalization(4))
    return model.add(nn.Dropout()).add(nn.View(16)).add(nn.Linear(16, 5))


def session_of(path):
    return importlib.import_module("onnxruntime").InferenceSession(path)


def run_onnx(path, x):
    return session_of(path).run(None, {"input": x})[0]


@needs_runtime
def test_the_command_that_opens_the_readme(cli):
    command = re.search(r"\.venv/bin/torch7rs (.*)", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    _, source, target, *_ = arguments = shlex.split(command)
    Path(source).parent.mkdir()
    shutil.copy(ROOT / source, source)
    assert "the largest difference is" in cli(*arguments).out

    digits = load_digits()
    scores = run_onnx(target, np.float32(digits.images[:, None] / 16))
    assert (scores.argmax(1) == digits.target).mean() > 0.97


@needs_runtime
def test_a_double_model_in_training_exports_from_its_checkpoint_with_a_free_batch(cli):
    model = classifier()
    t7.save("a.t7", {"epoch": 3, "net": model, "loss": nn.ClassNLLCriterion()})
    result = cli("convert", "a.t7", "a.onnx", "--input", "1x3x4x4")
    assert "batch x 3 x 4 x 4" in result.out and not result.err
    x = np.random.default_rng(0).random((3, 3, 4, 4), np.float32)
    np.testing.assert_allclose(run_onnx("a.onnx", x), model.evaluate().forward(x), atol=1e-5)


@needs_runtime
def test_several_inputs_and_indices(cli):
    t7.save("a.t7", nn.ParallelTable().add(nn.LookupTable(7, 3)).add(nn.Linear(2, 4)))
    assert "largest difference" in cli("convert", "a.t7", "a.onnx", "--input", "2x5:long", "--input", "2x2").out
    assert [x.type for x in session_of("a.onnx").get_inputs()] == ["tensor(int64)", "tensor(float)"]


def test_several_models_are_listed_and_chosen_by_key(cli):
    t7.save("a.t7", {"nets.v2": [nn.Linear(2, 3), nn.Linear(2, 4)]})
    arguments = "convert", "a.t7", "a.onnx", "--input", "1x2"
    assert "--key: nets.v2.0 (nn.Linear), nets.v2.1 (nn.Linear)" in cli(*arguments, code=1).err
    assert "there it has 0, 1" in cli(*arguments, "--key", "nets.v2.2", code=1).err
    assert "output: batch x 4" in cli(*arguments, "--key", "nets.v2.1").out


@needs_runtime
@pytest.mark.parametrize("spoil", [lambda y: y + 0.1, lambda y: y * np.nan, lambda y: y[:, :2]])
def test_an_export_that_differs_fails_and_replaces_nothing(cli, monkeypatch, spoil):
    onnx = export._FORMATS["onnx"]
    monkeypatch.setitem(export._FORMATS, "onnx", onnx._replace(run=lambda *given: [spoil(onnx.run(*given)[0])]))
    t7.save("a.t7", nn.Linear(2, 3))
    Path("a.onnx").write_text("earlier")
    assert "nothing was written" in cli("convert", "a.t7", "a.onnx", "--input", "1x2", "-f", code=1).err
    assert Path("a.onnx").read_text() == "earlier" and len(list(Path().iterdir())) == 2


def test_pytorch_source_is_written_with_or_without_pytorch(cli):
    t7.save("a.t7", classifier())
    arguments = "convert", "a.t7", "out", "--to", "pytorch", "--input", "1x3x4x4"
    result = cli(*arguments)
    assert sorted(path.name for path in Path("out").iterdir()) == ["model.py", "model.safetensors"]
    assert "largest difference" in result.out if importlib.util.find_spec("torch") else "install torch" in result.err
    assert "--force" in cli(*arguments, code=1).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.t7 a.onnx", "--input 1x3x224x224"),
        ("a.t7 a.onnx --input 1x5x4x4", "nn.SpatialConvolution at modules[0]"),
        ("a.t7 a.t7 --to onnx --input 1x3x4x4 --force", "is an input"),
        ("a.t7 a.t7 --weights --force", "is an input"),
        ("a.t7 a.t7 --to npz --force", "is an input"),
        ("exotic.t7 a.onnx --input 1x3", "lacks: nn.Exotic"),
        ("data.t7 a.onnx --input 1x3", "holds no model"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(cli, arguments, cause):
    t7.save("a.t7", classifier())
    t7.save("exotic.t7", t7.Object("nn.Sequential", {"modules": [t7.Object("nn.Exotic")]}))
    t7.save("data.t7", {"x": t7.ones(2)})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli("convert", *arguments.split(), code=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_missing_extra_is_named(cli, monkeypatch):
    t7.save("a.t7", nn.Linear(2, 2))
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "torch7rs.export._onnx", raising=False)
    assert 'pip install ".[onnx]"' in cli("convert", "a.t7", "a.onnx", "--input", "1x2", code=1).err
