"""The `torch7rs` command."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

import torch7rs
from torch7rs import _engine
from torch7rs._cli.arguments import DEFAULT_DEPTH, MAX_DEPTH, parser
from torch7rs._cli.failures import blaming, complain, show

FAILED = 1
INTERRUPTED = 130
PIPE_CLOSED = 141


def _info(_: argparse.Namespace) -> None:
    show(
        f"version: {torch7rs.__version__}",
        f"SIMD level: {_engine.simd_level()}",
        f"threads: {_engine.getnumthreads()}",
        f"Python: {sys.version.split()[0]} on {sys.platform}",
    )


def _inspect(options: argparse.Namespace) -> None:
    with blaming(options.file):
        if options.input:
            if options.stats or options.fields or options.depth is not None:
                raise ValueError("--stats, --fields and --depth are for what the file holds: leave out --input")
            from torch7rs._cli.inspect.costs import inspect_costs

            return inspect_costs(options.file, options.key, options.input, options.json)
        from torch7rs._cli.inspect.outline import Limits
        from torch7rs._cli.inspect.report import inspect

        depth = DEFAULT_DEPTH if options.depth is None else min(options.depth, MAX_DEPTH)
        layer_trees = not (options.fields or options.json) and options.depth is None
        limits = Limits(depth, options.entries or None, options.stats, layer_trees)
        inspect(options.file, options.key, limits, options.json)


def _convert(options: argparse.Namespace) -> None:
    from torch7rs._cli.convert.files import Selection, convert, format_of

    source, target = options.source, options.target
    to = options.to or format_of(target)
    if to is None:
        raise ValueError(
            f"cannot tell the format of {target}: end it in .t7, .safetensors, .npz or .onnx, or give --to"
        )
    if options.ascii and to != "t7":
        raise ValueError(f"--ascii is for .t7 files, but {target} is to be {to}")
    with blaming(source):
        if to not in ("onnx", "pytorch"):
            if options.input:
                raise ValueError(f"--input is for ONNX and PyTorch, but {target} is to be {to}")
            selection = Selection(options.key, options.weights, options.cpu)
            return convert(source, target, to, selection, options.ascii, options.force)
        if options.weights:
            raise ValueError("--weights is for .t7, .safetensors and .npz: an export holds the whole model")
        if not options.input:
            raise ValueError("an export needs the size of the model's input, such as --input 1x3x224x224")
        from torch7rs._cli.convert.export import export

        export(source, target, to, options.input, options.key, options.force)


def _predict(options: argparse.Namespace) -> None:
    from torch7rs._cli.predict.command import Prediction

    with blaming(options.model):
        Prediction(options).run()


def _shim(options: argparse.Namespace) -> None:
    from torch7rs._cli.shim import write_shims

    write_shims(options.folder, options.force)


def _config(options: argparse.Namespace) -> None:
    from torch7rs._cli.rocks import config

    config(options.cflags, options.libs)


def _rocks(options: argparse.Namespace) -> None:
    from torch7rs._cli.rocks import rocks

    rocks(options.arguments)


# Each imports its own code, so that none waits for NumPy or `nn` without need.
_COMMANDS = {
    "inspect": _inspect,
    "convert": _convert,
    "predict": _predict,
    "th-shim": _shim,
    "config": _config,
    "rocks": _rocks,
    "info": _info,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] == ["run"]:  # What follows belongs to the script, options included.
        from torch7rs.lua._script import main as run_script

        return run_script(arguments[1:])
    if arguments[:1] == ["rocks"]:  # What follows belongs to LuaRocks.
        options = argparse.Namespace(command="rocks", arguments=arguments[1:])
    else:
        options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.stderr is None:  # It is closed, and `print` would take standard output in its place.
        sys.stderr = io.StringIO()
    try:
        _COMMANDS[options.command](options)
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        complain("interrupted")
        return INTERRUPTED
    except (OSError, ValueError, EOFError, MemoryError, ModuleNotFoundError) as error:
        complain(error)
        return FAILED
    return 0
