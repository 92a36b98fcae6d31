"""The `torch7rs` command."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import torch7rs
from torch7rs import _engine
from torch7rs._cli.failures import blaming, show
from torch7rs._serial.repr import printable

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

DEFAULT_DEPTH = 8
MAX_DEPTH = 100


def _complain(message: str, program: str = "torch7rs") -> None:
    print(f"{program}: error: {printable(message, 2000)}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain(f"{message} (see '{self.prog} --help')", self.prog)
        raise SystemExit(MISUSED)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="torch7rs", description="Look into Torch7's files, convert them, and run its scripts.")
    parser.add_argument("--version", action="version", version=f"torch7rs {torch7rs.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, details: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}. {details}")

    inspect = command("inspect", "show what a .t7 file holds", "A model is shown as its tree of layers.")
    inspect.add_argument("file", metavar="FILE")
    inspect.add_argument(
        "--depth",
        type=_count,
        metavar="N",
        help=f"levels of tables to open (default {DEFAULT_DEPTH}, at most {MAX_DEPTH}); implies --fields",
    )
    inspect.add_argument(
        "--entries", type=_count, default=40, metavar="N", help="entries to show of each table (default 40; 0 for all)"
    )
    inspect.add_argument("--fields", action="store_true", help="show a model's saved fields instead of its layer tree")
    inspect.add_argument("--stats", action="store_true", help="add each tensor's minimum, maximum, mean and deviation")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    convert = command(
        "convert",
        "convert between .t7, .safetensors and .npz",
        "The file names give the formats. What the target cannot hold is listed on standard error.",
    )
    convert.add_argument("source", metavar="IN")
    convert.add_argument("target", metavar="OUT")
    convert.add_argument("--to", choices=["t7", "safetensors", "npz"], help="the format of OUT, whatever its name")
    convert.add_argument("--ascii", action="store_true", help="write an ASCII .t7 file instead of a binary one")
    convert.add_argument("-f", "--force", action="store_true", help="replace OUT if it exists")

    command("run", "run a Lua Torch script: run SCRIPT.lua [ARGS]")
    command("info", "show the version, the SIMD level and the number of threads")
    return parser


def _info() -> None:
    show(
        f"version: {torch7rs.__version__}",
        f"SIMD level: {_engine.simd_level()}",
        f"threads: {_engine.getnumthreads()}",
        f"Python: {sys.version.split()[0]} on {sys.platform}",
    )


def _run_command(options: argparse.Namespace) -> None:
    if options.command == "inspect":
        from torch7rs._cli.inspect import inspect
        from torch7rs._cli.outline import Limits

        depth = DEFAULT_DEPTH if options.depth is None else min(options.depth, MAX_DEPTH)
        layer_trees = not (options.fields or options.json) and options.depth is None
        with blaming(options.file):
            inspect(options.file, Limits(depth, options.entries or None, options.stats, layer_trees), options.json)
    elif options.command == "convert":
        from torch7rs._cli.convert import convert

        with blaming(options.source):
            convert(options.source, options.target, options.to, options.ascii, options.force)
    else:
        _info()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["run"]:  # What follows belongs to the script, options included.
        from torch7rs.lua._script import main as run_script

        return run_script(arguments[1:])
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.stderr is None:  # It is closed, and `print` would take standard output in its place.
        sys.stderr = io.StringIO()
    try:
        _run_command(options)
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        _complain("interrupted")
        return INTERRUPTED
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error))
        return FAILED
    except (ValueError, EOFError, MemoryError) as error:
        _complain(str(error) or "out of memory")
        return FAILED
    return 0
