import subprocess
import sys
from pathlib import Path

import torch7rs as t7

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments):
    return subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)


def test_the_tour():
    result = run("tour.py")
    assert result.returncode == 0, result.stderr
    assert all(f"{claim}: True" in result.stdout for claim in ("same storage", "same values", "still tied"))


def test_the_tour_summarises_a_file(tmp_path):
    t7.save(tmp_path / "a.t7", {"layers": [t7.ByteTensor([[3, 4]]), t7.FloatTensor()]})
    rows = [line.split() for line in run("tour.py", tmp_path / "a.t7").stdout.splitlines()]
    assert rows[1:3] == [["layers.0", "1x2", "3.5", "0.707107", "5"], ["layers.1", "empty", "-", "-", "-"]]
    failed = run("tour.py", tmp_path / "missing.t7")
    assert failed.returncode == 1 and failed.stderr.startswith("error: ")
