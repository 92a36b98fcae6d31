"""`torch7rs th-shim`: a `th` and a `luajit` that are `torch7rs run`."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

from torch7rs._cli.failures import show
from torch7rs._serial.atomic import atomic_path
from torch7rs._text import printable

# Not `-m torch7rs`, with which a project's own random.py or numpy.py would be imported in place of the real one.
_LAUNCHER = "import sys; sys.path[:] = filter(None, sys.path); from torch7rs._cli import main; sys.exit(main())"
RUN_SCRIPT = f'exec {shlex.join([sys.executable, "-c", _LAUNCHER, "run"])} "$@"\n'


def write_shims(folder: str, force: bool) -> None:
    if sys.platform == "win32":
        raise ValueError("the shims are sh scripts, for Linux or macOS. On Windows, call torch7rs run, or use WSL")
    script = os.fsencode(f"#!/bin/sh\n{RUN_SCRIPT}")
    shims = [Path(folder, name) for name in ("th", "luajit")]
    for shim in shims:
        if os.path.lexists(shim) and not force and not (shim.is_file() and shim.read_bytes() == script):
            raise ValueError(f"{shim} already exists; --force replaces it")
    os.makedirs(folder, exist_ok=True)
    for shim in shims:
        if shim.is_symlink():  # The program that it leads to must stay.
            shim.unlink()
        with atomic_path(shim) as temporary:
            Path(temporary).write_bytes(script)
        mode = shim.stat().st_mode
        shim.chmod(mode | (mode & 0o444) >> 2)
    show(
        f"wrote th and luajit in {printable(folder, 1000)}. For scripts to find them:",
        f'  export PATH={printable(shlex.quote(os.path.abspath(folder)), 5000)}:"$PATH"',
    )
