import io
import re
import sys

import pytest

import torch7rs as t7


@pytest.fixture
def cmd():
    cmd = t7.CmdLine()
    cmd.text("Train")
    cmd.argument("data", "the samples")
    cmd.option("-rate", 0.1, "step size")
    cmd.option("-epochs", 10)
    cmd.option("-name", "run", "label")
    cmd.option("-shuffle", True, "reorder")
    return cmd


def test_values_take_their_defaults_type(cmd):
    params = cmd.parse(["-rate", "-1", "a.t7", "-epochs", "1e3", "-name", "007", "-shuffle"])
    assert params == {"data": "a.t7", "rate": -1.0, "epochs": 1000, "name": "007", "shuffle": False}
    assert (type(params.rate), type(params.epochs)) == (float, int)
    assert cmd.parse(["a", "-epochs", "2.5"]).epochs == 2.5


def test_the_words_come_from_argv(cmd, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "a.t7"])
    assert cmd.parse() == {**cmd.default(), "data": "a.t7"}


def test_help(cmd, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "-help"])
    with pytest.raises(SystemExit) as stop:
        cmd.parse()
    assert stop.value.code == 0
    assert capsys.readouterr().out.splitlines() == [
        "Usage: train.py [options] <data>",
        "Train",
        "  <data>   the samples",
        "  -rate    step size [0.1]",
        "  -epochs  [10]",
        "  -name    label [run]",
        "  -shuffle reorder [true]",
    ]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "<data> is missing"),
        (["a", "-size"], "invalid argument: -size"),
        (["a", "-rate"], "missing argument for option -rate"),
        (["a", "-rate", "fast"], "invalid type for option -rate"),
    ],
)
def test_a_mistake_ends_the_program(cmd, capsys, words, complaint):
    with pytest.raises(SystemExit) as stop:
        cmd.parse(words)
    assert stop.value.code == 1
    assert complaint in capsys.readouterr().err


def test_an_option_needs_a_plain_default(cmd):
    with pytest.raises(TypeError, match="-size"):
        cmd.option("-size", None)


def test_run_names(cmd):
    params = cmd.parse(["a", "-shuffle", "-rate", "2"])
    assert cmd.string("exp", params) == "exp,data=a,rate=2,shuffle=f"
    assert cmd.string("exp", params, {"rate": True, "epochs": False}) == "exp,data=a,epochs=10,shuffle=f"
    assert cmd.string("exp", params, ["data", "rate", "shuffle"]) == "exp"
    assert cmd.string("exp", cmd.parse(["../../a"])) == "exp,data=..%2F..%2Fa"


def test_the_log_copies_what_is_printed(cmd, capsys, tmp_path):
    with cmd.log(tmp_path / "log", {"rate": 0.5}):
        cmd.addTime("job", "%Y")
        print("epoch", 1)
    print("after")
    logged = (tmp_path / "log").read_text().splitlines()
    assert logged[1:4] == ["[command line arguments]", "rate\t0.5", "[----------------------]"]
    assert re.fullmatch(r"\d{4}\[job\]: epoch 1", logged[-1])
    assert capsys.readouterr().out.splitlines() == [*logged[:4], "epoch 1", "after"]


def test_a_silent_log_replaces_the_one_before(cmd, capsys):
    first, second = io.StringIO(), io.StringIO()
    cmd.silent()
    with cmd.log(first), cmd.log(second):
        print("hello")
    assert ("hello" in first.getvalue(), "hello" in second.getvalue()) == (False, True)
    assert capsys.readouterr().out == ""
