"""`torch7rs run`: scripts and the prompt."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._host.prompt import interact, report_failure
from ._runtime import Runtime

_USAGE = """\
usage: torch7rs run [OPTIONS] [SCRIPT.lua | - | -e CODE] [ARGS...]

Run a Lua Torch script, with torch, paths and sys loaded. ARGS go to the script untouched.

  -                  read the script from standard input
  -e CODE            run CODE as the script
  -l NAME            require NAME first
  -i, --interactive  start a prompt afterwards
  -g, --globals      report each new or undeclared global variable
  -gg, --gglobals    make each an error

With no script, start a prompt.
"""
_MISUSED = 2
_SHORT_OPTIONS = {"--help": "-h", "--interactive": "-i", "--globals": "-g", "--gglobals": "-gg"}
_NEEDED_PACKAGES = {"-a": "async", "--async": "async", "-x": "gfx.js", "--gfx": "gfx.js"}


class _Command(NamedTuple):
    switches: set[str]
    libraries: list[str]
    script: list[str]


def _parse(argv: Sequence[str]) -> _Command:
    """`th`'s options end at the script, or at `-e`."""
    command = _Command(set(), [], list(argv))
    words = command.script
    while words and words[0].startswith("-") and words[0] not in ("-", "-e"):
        word = words.pop(0)
        option = _SHORT_OPTIONS.get(word, word)
        if option in _SHORT_OPTIONS.values():
            command.switches.add(option)
        elif option == "-l" and not words:
            raise ValueError("-l needs the name of a package")
        elif option.startswith("-l"):
            command.libraries.append(option[2:] or words.pop(0))
        elif option in _NEEDED_PACKAGES:
            raise ValueError(f"{option} needs the package {_NEEDED_PACKAGES[option]}, which torch7rs does not have")
        else:
            raise ValueError(f"unknown option {option!r}")
    if words == ["-e"]:
        raise ValueError("-e needs the code to run")
    return command


def _run(lua: Runtime, command: _Command) -> int:
    if sys.platform == "win32":  # There, Python's handler would set a flag that a busy script never looks at.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    runner: Any = lua.require("trepl._runner")
    for library in command.libraries:
        if status := report_failure(runner.load_library, library):
            return status
    startup = os.environ.get("TREPLSTARTUP")
    wants_startup = startup and "-i" not in command.switches and command.script[:1] != ["-e"]
    if wants_startup and (status := report_failure(runner.script, startup)):
        return status
    if command.switches & {"-g", "-gg"}:
        lua.globals.monitor_G("-gg" in command.switches)
    status = report_failure(runner.script, *command.script) if command.script else 0
    if status or (command.script and "-i" not in command.switches):
        return status
    if sys.platform == "win32":  # Ctrl-C must not cost the session.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return interact(lua.require("trepl._prompt"))


def main(argv: Sequence[str]) -> int:
    """Run the script that `argv` names, or the prompt, and give the exit status."""
    try:
        command = _parse(argv)
    except ValueError as problem:
        print(f"torch7rs run: {problem}\n{_USAGE}", end="", file=sys.stderr)
        return _MISUSED
    if "-h" in command.switches:
        print(_USAGE, end="")
        return 0
    if hasattr(signal, "SIGPIPE"):  # Python ignores it, and a script printing into a closed pipe would never end.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    lua = Runtime()
    try:
        return _run(lua, command) or report_failure(lua.require("torch._python").finish, True)
    finally:
        lua._bridge.close(wait=False)
