"""The PyTorch source: how it reads, which needs no PyTorch, and how it trains, which does."""

import ast
import subprocess

import pytest
import safetensors.numpy

import torch7rs as t7
from support.exports import is_random, load_pytorch
from support.nn_cases import LAYERS, filled
from support.recurrent_cases import chain
from torch7rs import nn


def source_of(model, example, folder):
    t7.export.to_pytorch(model, folder, example)
    return (folder / "model.py").read_text(encoding="utf-8")


def residual(planes):
    body = chain(nn.SpatialConvolution(2, planes, 1, 1), nn.SpatialConvolution(planes, 2, 3, 3, 1, 1, 1, 1).noBias())
    return chain(filled(nn.ConcatTable(), body, nn.Identity()), nn.CAddTable(True))


def tied_autoencoder():
    encoder, decoder = nn.Linear(4, 2), nn.Linear(2, 4)
    decoder.weight.set(encoder.weight.t())
    return chain(encoder, nn.Tanh(), decoder, encoder.clone("weight", "bias")).float()


def test_the_source_follows_the_models_containers(tmp_path):
    model = chain(
        residual(3), residual(5), nn.SpatialBatchNormalization(2), nn.ReLU(True), nn.View(32), nn.Dropout(0.3)
    )
    source = source_of(model.float(), t7.zeros(2, 2, 4, 4).float(), tmp_path)
    assert source[source.index("class ") : source.index("\n\ndef load")] == '''\
class Residual(nn.Module):
    def __init__(self, branch):
        super().__init__()
        self.branch = branch

    def forward(self, x):
        return self.branch(x) + x


def build():
    """The model, without its trained weights."""
    return nn.Sequential(
        Residual(
            nn.Sequential(
                nn.Conv2d(2, 3, kernel_size=1),
                nn.Conv2d(3, 2, kernel_size=3, padding=1, bias=False),
            ),
        ),
        Residual(
            nn.Sequential(
                nn.Conv2d(2, 5, kernel_size=1),
                nn.Conv2d(5, 2, kernel_size=3, padding=1, bias=False),
            ),
        ),
        nn.BatchNorm2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.3),
    )
'''  # fmt: skip


def test_the_source_of_every_layer_is_clean(tmp_path):
    ruff = pytest.importorskip("ruff.__main__").find_ruff_bin()
    for number, case in enumerate(LAYERS):
        layer, input, _ = case.make()
        if not is_random(layer):
            t7.export.to_pytorch(layer, tmp_path / str(number), input)
    command = [ruff, "check", "--isolated", "--no-cache", "--extend-select", "E,F,I,B,UP", "--ignore", "E501", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_text_from_the_file_stays_text(tmp_path):
    hostile = '"""\'\r\nimport os \u2028\udc80\\'
    layer = nn.Linear(2, 2)
    layer.name = hostile
    scale = t7.register_class(f"pkg.{hostile}")(type("Scale", (nn.MulConstant,), {}))(2)
    source = source_of(chain(layer, scale), t7.zeros(2, 2), tmp_path)
    assert source.isascii()
    assert not any(isinstance(node, ast.Import) for node in ast.walk(ast.parse(source)))
    with pytest.raises(TypeError, match="expected a number"):
        source_of(nn.ELU("exit()"), t7.zeros(2), tmp_path)


def test_tied_weights_are_saved_once(tmp_path):
    t7.export.to_pytorch(tied_autoencoder(), tmp_path, t7.zeros(2, 4).float())
    assert set(safetensors.numpy.load_file(tmp_path / "model.safetensors")) == {"0.weight", "0.bias", "2.bias"}


@pytest.mark.parametrize("convolution", [nn.SpatialConvolution, nn.SpatialConvolutionMM])
def test_a_normalised_weight_is_not_frozen(convolution, tmp_path):
    assert "requires_grad" not in source_of(nn.WeightNorm(convolution(2, 3, 3, 3)), t7.zeros(2, 2, 4, 4), tmp_path)


def test_a_step_of_training_matches_ours(tmp_path):
    torch = pytest.importorskip("torch")
    model, x = tied_autoencoder(), t7.randn(3, 4).float()
    t7.export.to_pytorch(model, tmp_path, x)
    exported, given = load_pytorch(tmp_path).train(), torch.from_numpy(x.numpy())
    exported(given).sum().backward()
    torch.optim.SGD(exported.parameters(), lr=0.1).step()
    model.backward(x, model.forward(x).clone().fill(1))
    model.updateParameters(0.1)
    torch.testing.assert_close(exported(given), torch.from_numpy(model.forward(x).numpy()))
