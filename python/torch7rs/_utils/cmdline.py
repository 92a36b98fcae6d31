"""Torch7's command-line parser for experiments: single-dash options, run names and a log of all that is printed."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TextIO

from .._serial.objects import Table

_HELP_FLAGS = ("-h", "-help", "--help")
_PATH_SYNTAX = re.compile(r"[/\\\x00-\x1f\x7f]" + (r'|[:*?"<>|]' if sys.platform == "win32" else ""))


@dataclass(frozen=True)
class _Parameter:
    """An option, or an argument if it has no default."""

    key: str
    help: str | None
    kind: str
    default: bool | float | str | None = None

    @property
    def name(self) -> str:
        return self.key.lstrip("-")

    @property
    def label(self) -> str:
        return f"<{self.name}>" if self.default is None else self.key


def _lua_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.14g}" if isinstance(value, float) else str(value)


def _lua_type(value: object) -> str:
    for kind, name in ((bool, "boolean"), (int, "number"), (float, "number"), (str, "string")):
        if isinstance(value, kind):
            return name
    return type(value).__name__


def _parse_number(text: str, keep_float: bool) -> float:
    if keep_float:
        return float(text)
    with suppress(ValueError):
        return int(text, 16 if "0x" in text.lower() else 10)
    number = float(text)
    return int(number) if number.is_integer() else number


class CmdLine:
    """Declares options and arguments, parses them, and names and logs a run after them."""

    __module__ = "torch7rs"

    def __init__(self, argseparator: str = ",", keyseparator: str = "=") -> None:
        self._argseparator, self._keyseparator = argseparator, keyseparator
        self._options: dict[str, _Parameter] = {}
        self._arguments: list[_Parameter] = []
        self._help_lines: list[_Parameter | str] = []
        self._silent = False
        self._time_format = self._time_label = ""

    def text(self, text: str = "") -> None:
        """Add a line to the help."""
        self._help_lines.append(text)

    def option(self, key: str, default: bool | float | str, help: str | None = None, type: str | None = None) -> None:
        """Declare an option of its default's type. A boolean one takes no value: giving it flips the default."""
        kind = _lua_type(default)
        if kind not in ("boolean", "number", "string"):
            raise TypeError(f"the default of option {key} must be a bool, a number or a string, not {kind}")
        if type not in (None, kind):
            raise TypeError(f"option {key} is declared as a {type}, but its default is a {kind}")
        self._options[key] = _Parameter(key, help, kind, default)
        self._help_lines.append(self._options[key])

    def argument(self, key: str, help: str | None = None, type: str | None = None) -> None:
        """Declare a required positional argument. `type` is `"string"` (the default) or `"number"`."""
        if type not in (None, "string", "number"):
            raise ValueError(f"the type of argument {key} must be 'string' or 'number', not {type!r}")
        self._arguments.append(_Parameter(key, help, type or "string"))
        self._help_lines.append(self._arguments[-1])

    def default(self) -> Table:
        """Every option's default, under its name without dashes."""
        return Table((option.name, option.default) for option in self._options.values())

    def parse(self, arg: Sequence[str] | None = None) -> Table:
        """The values of all options and arguments, from `arg` or else `sys.argv[1:]`.

        Exits with status 0 after `-help`, and with status 1 and the help after a mistake.
        """
        if isinstance(arg, str):
            raise TypeError("parse takes a list of words, not one string")
        params = self.default()
        words = iter(sys.argv[1:] if arg is None else arg)
        arguments = iter(self._arguments)
        for word in words:
            if option := self._options.get(word):
                flag = option.kind == "boolean"
                params[option.name] = not option.default if flag else self._convert(option, next(words, None))
            elif word in _HELP_FLAGS:
                self.help()
                sys.exit(0)
            elif argument := next(arguments, None):
                params[argument.name] = self._convert(argument, word)
            else:
                self.error(f"invalid argument: {word}")
        if missing := next(arguments, None):
            self.error(f"not enough arguments: {missing.label} is missing")
        return params

    def _convert(self, parameter: _Parameter, word: str | None) -> float | str:
        if word is None:
            self.error(f"missing argument for option {parameter.key}")
        if parameter.kind == "string":
            return word
        try:
            return _parse_number(str(word), keep_float=isinstance(parameter.default, float))
        except ValueError:
            role = "argument" if parameter.default is None else "option"
            self.error(f"invalid type for {role} {parameter.key} (should be number): {word}")

    def error(self, message: str) -> NoReturn:
        """Print the message and the help, and exit with status 1."""
        print(message, file=sys.stderr)
        self.help()
        sys.exit(1)

    def help(self, arg: Sequence[str] | None = None) -> None:
        """Print the usage. The program's name is `arg[0]`, or else `sys.argv[0]`."""
        print("Usage:", (arg or sys.argv)[0], "[options]", *(argument.label for argument in self._arguments))
        width = max((len(line.label) for line in self._help_lines if isinstance(line, _Parameter)), default=0)
        for line in self._help_lines:
            if isinstance(line, str):
                print(line)
            else:
                default = None if line.default is None else f"[{_lua_text(line.default)}]"
                print(" ", line.label.ljust(width), *filter(None, (line.help, default)))

    def string(self, prefix: str, params: Mapping[str, Any], ignore: Mapping[str, bool] | Iterable[str] = ()) -> str:
        """A name for the run: the prefix, the arguments, then the options that differ from their defaults, sorted.

        `ignore` lists names to leave out. As a dict, `True` leaves a name out and `False` keeps it even at its
        default. What a file's name cannot hold is percent-encoded in values, so the name is one directory.
        """
        if not isinstance(ignore, Mapping):
            ignore = dict.fromkeys([ignore] if isinstance(ignore, str) else ignore, True)

        def settings(parameters: Iterable[_Parameter]) -> Iterable[str]:
            for parameter in parameters:
                value = params.get(parameter.name)
                if value is not None and not ignore.get(parameter.name, value == parameter.default):
                    text = _lua_text(value)[0] if isinstance(value, bool) else _lua_text(value)
                    escaped = _PATH_SYNTAX.sub(lambda match: f"%{ord(match[0]):02X}", text)
                    yield f"{parameter.name}{self._keyseparator}{escaped}"

        return self._argseparator.join([prefix, *settings(self._arguments), *sorted(settings(self._options.values()))])

    def silent(self) -> None:
        """Once `log` is called, print to the log only."""
        self._silent = True

    def addTime(self, name: str | None = None, format: str = "%Y-%m-%d %H:%M:%S") -> None:
        """Start each line of the log, but not of the screen, with the time (as in `strftime`) and `[name]:`."""
        time.strftime(format)  # Refuse a bad format now rather than in some later print.
        self._time_format, self._time_label = format, " " if name is None else f"[{name}]: "

    def log(self, file: str | os.PathLike[str] | TextIO, params: Mapping[str, Any] | None = None) -> _Log:
        """Copy all that is printed from now on to `file`, starting with the date and `params`.

        `file` is a path, which is overwritten, or an open text file. The log lasts until the next call of `log`,
        or until the result is closed, which a `with` block does.
        """
        log = _Log(self, file)
        print(f"[program started on {time.asctime()}]")
        print("[command line arguments]")
        for name, value in (params or {}).items():
            print(name, _lua_text(value), sep="\t")
        print("[----------------------]")
        return log


class _Log:
    """Stands in for `sys.stdout` and copies its text to a file."""

    def __init__(self, cmd: CmdLine, file: str | os.PathLike[str] | TextIO) -> None:
        self._cmd = cmd
        self._owns_file = isinstance(file, str | os.PathLike)
        if isinstance(file, str | os.PathLike):
            file = open(file, "w", encoding="utf-8", errors="surrogateescape")  # noqa: SIM115
        self._file: TextIO | None = file
        self._at_line_start = True
        if isinstance(sys.stdout, _Log):
            sys.stdout.close()
        self._screen = sys.stdout
        sys.stdout = self

    def write(self, text: str) -> int:
        if self._file is None or not self._cmd._silent:
            self._screen.write(text)
        if self._file is not None:
            for line in re.findall(r".*\n|.+", text):
                if self._at_line_start and self._cmd._time_label:
                    self._file.write(time.strftime(self._cmd._time_format) + self._cmd._time_label)
                self._file.write(line)
                self._at_line_start = line.endswith("\n")
            self._file.flush()
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def close(self) -> None:
        """Stop logging and give `sys.stdout` back."""
        file, self._file = self._file, None
        if sys.stdout is self:
            sys.stdout = self._screen
        if file is not None and self._owns_file:
            file.close()

    def __enter__(self) -> _Log:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._screen, name)
