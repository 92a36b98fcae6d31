import signal
import subprocess
import sys

import pytest

import torch7rs as t7

COMMAND = [sys.executable, "-m", "torch7rs", "run"]


@pytest.fixture
def lua(tmp_path, monkeypatch):
    """A new runtime in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    with t7.lua.Runtime() as runtime:
        yield runtime


@pytest.fixture
def run(tmp_path):
    """Runs `torch7rs run` to its end, in an empty working folder."""

    def run(*args, script=None, stdin=""):
        if script is not None:
            (tmp_path / "main.lua").write_text(script)
            args = ("main.lua", *args)
        return subprocess.run(
            [*COMMAND, *args], cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=60, check=False
        )

    return run


@pytest.fixture
def interrupt(tmp_path):
    """Starts a script, presses Ctrl-C once it has printed each of `presses` lines, and gives the exit status."""
    if sys.platform == "win32":
        pytest.skip("sends SIGINT")

    def interrupt(code, presses=1):
        code = f"local function ready() print('ready'); io.flush() end; {code}"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([*COMMAND, "-e", code], cwd=tmp_path, **pipes) as process:
            try:
                for _ in range(presses):
                    assert process.stdout.readline() == b"ready\n"
                    with pytest.raises(subprocess.TimeoutExpired):
                        process.wait(0.2)
                    process.send_signal(signal.SIGINT)
                return process.wait(30)
            finally:
                process.kill()

    return interrupt
