"""The commands and their options."""

from __future__ import annotations

import argparse
import math
import re
from typing import NoReturn

import torch7rs
from torch7rs._cli.failures import complain
from torch7rs._cli.models import InputSize
from torch7rs._cli.predict.presets import PRESETS, PRESETS_TEXT

MISUSED = 2

DEFAULT_DEPTH = 8
MAX_DEPTH = 100

_SIZES = r"[1-9][0-9]{0,8}(?:x[1-9][0-9]{0,8})"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see '{self.prog} --help')", self.prog)
        raise SystemExit(MISUSED)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def _input_size(text: str) -> InputSize:
    if not (found := re.fullmatch(f"({_SIZES}*)(:long)?", text)):
        raise argparse.ArgumentTypeError(f"expected sizes such as 1x3x224x224, or 1x50:long for indices, not {text!r}")
    return InputSize(tuple(map(int, found[1].split("x"))), bool(found[2]))


def _picture_size(text: str) -> tuple[int, int]:
    if not re.fullmatch(f"{_SIZES}?", text):
        raise argparse.ArgumentTypeError(f"expected a side such as 224, or HEIGHTxWIDTH, not {text!r}")
    height, _, width = text.partition("x")
    return int(height), int(width or height)


def _per_plane(text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if not values or not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5 or 0.485,0.456,0.406, not {text!r}")
    return values


def _add_key(command: argparse.ArgumentParser) -> None:
    command.add_argument("--key", metavar="PATH", help="where in the file the model is, such as protos.rnn")


def _add_input(command: argparse.ArgumentParser, purpose: str) -> None:
    command.add_argument(
        "--input",
        type=_input_size,
        action="append",
        metavar="SIZE",
        help=f"an input's size, such as 1x3x224x224, or 1x50:long for indices; once for each input. {purpose}",
    )


def _add_inspect(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE")
    _add_input(command, "Shows each layer's output size and multiply-adds")
    _add_key(command)
    command.add_argument(
        "--depth",
        type=_count,
        metavar="N",
        help=f"levels of tables to open (default {DEFAULT_DEPTH}, at most {MAX_DEPTH}); implies --fields",
    )
    command.add_argument(
        "--entries", type=_count, default=40, metavar="N", help="entries to show of each table (default 40; 0 for all)"
    )
    command.add_argument("--fields", action="store_true", help="show a model's saved fields instead of its layer tree")
    command.add_argument("--stats", action="store_true", help="add each tensor's minimum, maximum, mean and deviation")
    command.add_argument("--json", action="store_true", help="print JSON")


def _add_convert(command: argparse.ArgumentParser) -> None:
    command.add_argument("source", metavar="IN")
    command.add_argument("target", metavar="OUT")
    command.add_argument(
        "--to",
        choices=["t7", "safetensors", "npz", "onnx", "pytorch"],
        help="the format of OUT, whatever its name; for pytorch it is a folder",
    )
    _add_input(command, "ONNX and PyTorch need it")
    _add_key(command)
    command.add_argument("--weights", action="store_true", help="keep only a model's parameters and running statistics")
    command.add_argument("--cpu", action="store_true", help="turn cudnn layers and GPU wrappers into plain nn")
    command.add_argument("--ascii", action="store_true", help="write an ASCII .t7 file instead of a binary one")
    command.add_argument("-f", "--force", action="store_true", help="replace OUT if it exists")


def _add_predict(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL")
    command.add_argument("inputs", metavar="INPUT", nargs="+", help="a picture, a .npy file, or a folder of them")
    command.add_argument(
        "--preset", choices=list(PRESETS), metavar="P", help=f"how pixels are prepared: {PRESETS_TEXT}"
    )
    for name, use in (("--mean", "subtract"), ("--std", "divide by")):
        command.add_argument(
            name,
            type=_per_plane,
            nargs="+",
            metavar="X",
            help=f"what to {use} in place of the preset's, on its scale: one number, or three in its order of planes",
        )
    command.add_argument("--size", type=_picture_size, metavar="HxW", help="resize pictures; one number for a square")
    command.add_argument("--labels", metavar="FILE", help="the names of the classes: one a line, or JSON")
    command.add_argument("-o", "--output", metavar="OUT", help="write the results: a picture, a folder or a .npy file")
    _add_key(command)
    command.add_argument("-f", "--force", action="store_true", help="replace outputs that exist")


def _add_shim(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="FOLDER")
    command.add_argument("-f", "--force", action="store_true", help="replace a th or luajit that is there")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="torch7rs", description="Look into Torch7's files, convert them, and run models and scripts.")
    root.add_argument("--version", action="version", version=f"torch7rs {torch7rs.__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, details: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}. {details}")

    _add_inspect(command("inspect", "show what a .t7 file holds", "A model is shown as its tree of layers."))
    _add_convert(
        command(
            "convert",
            "export a model to ONNX or PyTorch, or convert between .t7, .safetensors and .npz",
            "The file names give the formats, and IN may also be a .caffemodel. "
            "What the target cannot hold is listed on standard error.",
        )
    )
    _add_predict(
        command("predict", "run a model on pictures or arrays", "Prints the best classes, or writes --output.")
    )
    command("run", "run a Lua Torch script: run SCRIPT.lua [ARGS]")
    _add_shim(command("th-shim", "write a th and a luajit, for shell scripts that call them"))
    config = command("config", "print the flags that build a C module", "It may use Lua's C API, luaT and TH.")
    config.add_argument("--cflags", action="store_true", help="the compiler's flags")
    config.add_argument("--libs", action="store_true", help="the linker's flags")
    command("rocks", "run LuaRocks, set up for this install: rocks ARGS")
    command("info", "show the version, the SIMD level and the number of threads")
    return root
