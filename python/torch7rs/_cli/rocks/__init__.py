"""`torch7rs config` and `torch7rs rocks`: building C modules and rocks for this install."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from torch7rs._cli.rocks.prefix import LUAROCKS_CONFIG, prepare

_NO_LUAROCKS = (
    "LuaRocks is not installed. Get it with 'apt install luarocks', 'brew install luarocks' "
    "or 'conda install -c conda-forge luarocks'"
)


def _check_platform() -> None:
    if sys.platform == "win32":
        raise ValueError("C modules and rocks need Linux or macOS. On Windows, use WSL")


def config(cflags: bool, libs: bool) -> None:
    _check_platform()
    if not (cflags or libs):
        raise ValueError("config needs --cflags, --libs or both")
    prefix = prepare()
    flags = []
    if cflags:
        flags += [f"-I{prefix}/include", f"-I{prefix}/include/TH"]
    if libs:
        flags += [f"-L{prefix}/lib", "-lluaT", "-lTH"]
        flags += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    sys.stdout.buffer.write(os.fsencode(shlex.join(flags) + "\n"))


def rocks(arguments: Sequence[str]) -> NoReturn:
    """Become LuaRocks."""
    _check_platform()
    program = shutil.which("luarocks")
    if program is None:
        raise ValueError(_NO_LUAROCKS)
    prefix = prepare()
    environment = {
        # CMake 4 refuses the versions that Torch7's packages name, unless it is given this.
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        **os.environ,
        "LUAROCKS_CONFIG_5_1": str(prefix / LUAROCKS_CONFIG),
        "TORCH7RS_ROCKS": str(prefix),
        "Torch_DIR": str(prefix / "share/cmake/torch"),
    }
    if sys.platform != "win32":  # Python ignores SIGPIPE, which the build's programs would inherit.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(program, [program, "--lua-version=5.1", f"--lua-dir={prefix}", *arguments], environment)
