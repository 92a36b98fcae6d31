import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import torch7rs as t7
from torch7rs._cli import main


def test_info(cli):
    out = cli("info").out
    assert t7.__version__ in out and t7.simd_level() in out and f"threads: {t7.getnumthreads()}" in out


@pytest.mark.parametrize("command", [[], ["inspect"], ["convert"], ["predict"], ["th-shim"], ["info"]])
def test_help(cli, command):
    assert cli(*command, "--help").out.startswith(" ".join(["usage: torch7rs", *command]))


@pytest.mark.parametrize("arguments", ["", "frobnicate", "inspect", "inspect a --depth -1", "convert a"])
def test_misuse_is_one_line_and_code_2(cli, arguments):
    assert "--help" in cli(*arguments.split(), code=2).err


def test_failures_are_one_line_and_code_1(cli):
    Path("page.t7").write_text("<!DOCTYPE html><html></html>")
    assert "page.t7" in (err := cli("inspect", "page.t7", code=1).err) and "HTML" in err
    cause = "" if sys.platform == "win32" else "No such file"  # Windows words it in the user's language.
    assert rf"no\x1b\nfile: {cause}" in cli("inspect", "no\x1b\nfile", code=1).err
    cli("inspect", ".", code=1)


@pytest.mark.skipif(sys.platform != "win32", reason="the others have them")
@pytest.mark.parametrize("arguments", ["config --cflags", "rocks list", "th-shim bin"])
def test_what_windows_lacks_is_refused(cli, arguments):
    assert "Linux or macOS" in cli(*arguments.split(), code=1).err and not os.listdir()


def test_run_hands_over_its_arguments_untouched(monkeypatch):
    received = []
    monkeypatch.setitem(sys.modules, "torch7rs.lua._script", SimpleNamespace(main=lambda a: received.append(a) or 7))
    assert main(["run", "a.lua", "--help", "--", "-x"]) == 7
    assert received == [["a.lua", "--help", "--", "-x"]]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
def test_the_module_reads_a_pipe_and_prints_in_any_locale():
    command = [sys.executable, "-m", "torch7rs", "inspect", "/dev/stdin"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, input=t7.serialize(["caf\xe9"]), capture_output=True, env=environment, check=True)
    assert rb"0: 'caf\xe9'" in result.stdout


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    t7.save(tmp_path / "long.t7", list(range(30_000)))
    command = [sys.executable, "-m", "torch7rs", "inspect", "--entries", "0", tmp_path / "long.t7"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
@pytest.mark.parametrize(("redirection", "cause"), [(">&-", "it is closed"), (">/dev/full", "No space left on device")])
def test_output_that_cannot_be_written_is_one_line(tmp_path, redirection, cause):
    t7.save(tmp_path / "x.t7", 1)
    command = ["sh", "-c", f'"$0" -m torch7rs inspect x.t7 {redirection}', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"torch7rs: error: standard output: {cause}\n")
