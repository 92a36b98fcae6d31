import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell")

AWKWARD = 'it\'s a "$(folder)"'


@pytest.mark.parametrize("name", ["th", "luajit"])
def test_a_shell_script_finds_the_shim_and_every_word_stays_text(cli, monkeypatch, name):
    python = Path(AWKWARD + " python").absolute()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    export = cli("th-shim", AWKWARD).out.splitlines()[-1]
    Path("argparse.py").write_text("raise SystemExit('the project has a module of this name')")
    Path("a.lua").write_text("print(arg[1], torch.ones(3):sum()) os.exit(3)")
    done = subprocess.run(["sh", "-c", f'{export}; {name} a.lua "$0"', AWKWARD], capture_output=True, text=True)
    assert (done.returncode, done.stdout.rstrip().split("\t")) == (3, [AWKWARD, "3"]), done.stderr


def test_another_program_is_replaced_only_by_force_and_never_through_a_link(cli):
    Path("real").write_text("the real one")
    Path("luajit").symlink_to("real")
    assert "--force" in cli("th-shim", ".", code=1).err and not Path("th").exists()
    cli("th-shim", ".", "--force")
    assert Path("real").read_text() == "the real one" and os.access("luajit", os.X_OK)
    cli("th-shim", ".")
