"""Runs code that might crash, hang or exhaust memory in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Multiplies the number of calls, steps and rounds, for a long run.
SCALE = float(os.environ.get("TORCH7RS_SOUNDNESS_SCALE", "1"))

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and RLIMIT_AS")


def run_python(source, timeout=120, **variables):
    """The output of a script, which must exit normally and print nothing to stderr."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0", **variables}
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(source)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout * max(SCALE, 1))
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout
