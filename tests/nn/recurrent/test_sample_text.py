"""`examples/sample_text.py`, on checkpoints of both packages that have learnt one text by heart."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import torch7rs as t7
from support.recurrent_cases import language_model
from torch7rs import nn
from torch7rs.nn import char_rnn, torch_rnn

EXAMPLE = Path(__file__).parents[3] / "examples" / "sample_text.py"
TEXT = "aab é" * 4  # What follows an "a" depends on the state.


def run(path, *words):
    return subprocess.run([sys.executable, EXAMPLE, path, *words], capture_output=True, timeout=120)


@pytest.fixture(scope="module")
def learnt():
    t7.manualSeed(1)
    model, criterion = (
        language_model(remembers=True, num_layers=1, rnn_size=8),
        torch_rnn.TemporalCrossEntropyCriterion(),
    )
    tokens = model.encode_string(TEXT).view(1, -1)
    x, target = tokens[:, :-1], tokens[:, 1:]
    for _ in range(300):
        model.resetStates().zeroGradParameters()
        model.backward(x, criterion.backward(model.forward(x), target))
        model.updateParameters(0.05)
    return model


def test_a_language_model_samples_its_text(learnt):
    assert learnt.sample(15, "aab", sample=False) == learnt.sample(15, "aab", temperature=0.01) == TEXT[:15]
    assert len(learnt.sample(7)) == 7


def test_a_misspelt_setting_is_refused():
    with pytest.raises(TypeError, match="no setting 'droput'"):
        language_model(droput=0.5)


def test_torch_rnn(learnt, tmp_path):
    t7.save(tmp_path / "checkpoint.t7", {"model": learnt, "i": 300})
    result = run(tmp_path / "checkpoint.t7", "--start", "aab é", "--length", "10", "--temperature", "0.01")
    assert result.stdout.decode().rstrip("\r\n") == TEXT[:15], result.stderr
    refused = run(tmp_path / "checkpoint.t7", "--start", "z")
    assert refused.returncode == 1 and b"'z' is not in the model's vocabulary" in refused.stderr


def test_char_rnn(tmp_path):
    """The tokens are the bytes of "aé". The state is the last token, and the network predicts the one before that."""
    token, state = nn.Identity()(), nn.Identity()()
    outputs = [char_rnn.OneHot(3)(token), nn.LogSoftMax()(nn.MulConstant(100)(state))]
    vocabulary = {byte: nth for nth, byte in enumerate("aé".encode().decode("ascii", "surrogateescape"), 1)}
    settings = {"model": "rnn", "num_layers": 1, "rnn_size": 3}
    checkpoint = {"protos": {"rnn": nn.gModule([token, state], outputs)}, "vocab": vocabulary, "opt": settings}
    t7.save(tmp_path / "checkpoint.t7", checkpoint)
    result = run(tmp_path / "checkpoint.t7", "--start", "aé", "--length", "4")
    assert result.stdout.decode().rstrip("\r\n") == "aééé", result.stderr


def test_a_terminal_gets_no_commands_even_a_byte_at_a_time():
    data = (bytes([byte]) for byte in "é\x1b[2J\x9b2J\x07\n".encode())
    assert b"".join(runpy.run_path(EXAMPLE)["for_a_terminal"](data)).decode() == "é[2J2J\n"


def test_another_file_is_refused(tmp_path):
    t7.save(tmp_path / "other.t7", nn.Linear(2, 2))
    assert b"is not a checkpoint of torch-rnn or char-rnn" in run(tmp_path / "other.t7").stderr
