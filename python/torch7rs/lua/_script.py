"""`torch7rs run`: scripts and the prompt."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .._engine import LuaError
from ._bridge import Function
from ._runtime import Runtime

_USAGE = """\
usage: torch7rs run [SCRIPT.lua | - | -e CODE] [ARGS...]

Run a Lua Torch script, with torch, paths and sys loaded. ARGS go to the script untouched.

  -        read the script from standard input
  -e CODE  run CODE as the script

With no script, start a prompt.
"""
_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str]) -> int:
    """Run the script that `argv` names, or the prompt, and give the exit status."""
    first = argv[0] if argv else ""
    if first in ("-h", "--help"):
        print(_USAGE, end="")
        return 0
    if first.startswith("-") and first != "-" and not (first == "-e" and len(argv) > 1):
        problem = "-e needs the code to run" if first == "-e" else f"unknown option {first!r}"
        print(f"torch7rs run: {problem}\n{_USAGE}", end="", file=sys.stderr)
        return _MISUSED
    if hasattr(signal, "SIGPIPE"):  # Python ignores it, and a script printing into a closed pipe would never end.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    lua = Runtime()
    try:
        runner = lua.require("trepl._runner")
        status = _report_failure(lua, runner.script, *argv) if argv else _prompt(lua, runner)
        return status or _report_failure(lua, lua.require("torch._python").finish, True)
    finally:
        lua._bridge.close(wait=False)


def _report_failure(lua: Runtime, function: Function, *args: object) -> int:
    try:
        lua._run(function._reference, *args)
    except LuaError as error:
        print(f"torch7rs: {error}", file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        print("torch7rs: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _prompt(lua: Runtime, runner: Any) -> int:
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    if at_terminal:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() its line editing and history)

    source = ""
    while True:
        try:
            # Piped input is read through Lua, whose io.read shares the buffer.
            line = input(">> " if source else "> ") if at_terminal else runner.read_line()
        except EOFError:
            print()
            line = None
        except KeyboardInterrupt:
            if not at_terminal:
                return _INTERRUPTED
            print()
            source = ""
            continue
        if line is None:
            return _report_failure(lua, runner.evaluate, source) if source else 0
        source += line + "\n"
        if runner.is_complete(source):
            if _report_failure(lua, runner.evaluate, source) == _INTERRUPTED and not at_terminal:
                return _INTERRUPTED
            source = ""
