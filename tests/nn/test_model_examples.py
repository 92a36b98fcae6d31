import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import torch7rs as t7
from torch7rs.testing import assert_close

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, *words):
    return subprocess.run([sys.executable, EXAMPLES / script, *words], capture_output=True, text=True, timeout=300)


def train(folder, epochs):
    result = run("train_digits.py", "--dir", folder, "--epochs", str(epochs))
    assert result.returncode == 0, result.stderr
    return t7.load(folder / "checkpoint.t7")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    train(folder, 6)
    return folder


def test_the_digits_are_learnt(trained):
    checkpoint, test = t7.load(trained / "checkpoint.t7"), t7.load(trained / "digits.t7").test
    predicted = np.asarray(checkpoint.model.evaluate().forward(test.data)).argmax(1) + 1
    assert checkpoint.accuracy == (predicted == np.asarray(test.labels)).mean() >= 0.97


def test_a_continued_run_matches_an_unbroken_one(trained, tmp_path):
    (tmp_path / "digits.t7").write_bytes((trained / "digits.t7").read_bytes())
    assert train(tmp_path, 2).epoch == 2
    assert_close(train(tmp_path, 6).model.parameters(), t7.load(trained / "checkpoint.t7").model.parameters())
