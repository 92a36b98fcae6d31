"""The prompt's loop and its line editing. What a line means is for `trepl/_prompt.lua` to say."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..._engine import LuaError

__all__ = ["interact"]

FAILED, INTERRUPTED = 1, 130
_HISTORY_LINES = 1000


def report_failure(function: Callable[..., object], *args: object) -> int:
    """Call Lua, show its error if it has one, and give the exit status."""
    try:
        function(*args)
    except LuaError as error:
        print(f"torch7rs: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("torch7rs: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


def _completions(prompt: Any, before: str, word: str) -> list[str]:
    if before.count("'") % 2 or before.count('"') % 2:
        return [path + "/" * os.path.isdir(path) for path in sorted(glob.glob(f"{glob.escape(word)}*"))]
    head, slash, name = word.rpartition("/")
    return [head + slash + found for found in prompt.completions(name).values()]


def _line_editor(prompt: Any) -> Callable[[str], str]:
    """`input`, with completion and a history that lasts, where Python has `readline`."""
    if sys.platform == "win32":  # Its console edits lines itself.
        return input
    try:
        import readline
    except ImportError:
        return input
    history = os.environ.get("TREPL_HISTORY") or os.path.expanduser("~/.luahistory")
    matches: list[str] = []

    def complete(word: str, nth: int) -> str | None:
        if nth == 0:
            matches[:] = _completions(prompt, readline.get_line_buffer()[: readline.get_begidx()], word)
        return matches[nth] if nth < len(matches) else None

    def read(text: str) -> str:
        line = input(text)
        with suppress(OSError):  # Saved at once, since the line may end the process.
            readline.write_history_file(history)
        return line

    readline.set_completer(complete)
    readline.set_completer_delims(" \t\n\"'()[]{},;=+*^%#<>~?$")
    readline.parse_and_bind("bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete")
    readline.set_history_length(_HISTORY_LINES)
    readline.clear_history()
    with suppress(OSError):
        readline.read_history_file(history)
    return read


def interact(prompt: Any) -> int:
    """Read and evaluate lines until they end or one is `exit` or `break`, and give the exit status."""
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    # Piped input is read through Lua, whose io.read shares the buffer.
    read = _line_editor(prompt) if at_terminal else lambda _: prompt.read_line()
    source = ""
    while True:
        prompt.flush()
        try:
            line = read(">> " if source else "> ")
        except EOFError:
            print()
            line = None
        except KeyboardInterrupt:
            if not at_terminal:
                return INTERRUPTED
            print()
            source = ""
            continue
        if line is None or (not source and line.strip() in ("exit", "break")):
            return report_failure(prompt.evaluate, source) if source else 0
        source += line + "\n"
        if prompt.is_complete(source):
            if report_failure(prompt.evaluate, source) == INTERRUPTED and not at_terminal:
                return INTERRUPTED
            source = ""
