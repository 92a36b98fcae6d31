import shlex
import subprocess
import sys
from pathlib import Path

import pytest

collect_ignore_glob = ["*.py"] if sys.platform == "win32" else []
SOURCES = Path(__file__).parent / "sources"


def run_command(*args, cwd=None):
    command = [sys.executable, "-m", "torch7rs", *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture
def command():
    return run_command


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    """No test touches the user's rocks."""
    monkeypatch.setenv("TORCH7RS_ROCKS", str(tmp_path / "tree"))
    return tmp_path / "tree"


@pytest.fixture(scope="session")
def flags(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH7RS_ROCKS", str(tmp_path_factory.mktemp("a tree")))
        return shlex.split(run_command("config", "--cflags", "--libs").stdout)


@pytest.fixture(scope="session")
def library(tmp_path_factory, flags):
    """sources/probe.c, compiled as strictly as packages are."""
    path = tmp_path_factory.mktemp("module") / "probe.so"
    options = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *options, SOURCES / "probe.c", *flags, "-lm", "-o", path], check=True)
    return path
