"""Running a model on pictures and arrays."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from torch7rs import nn
from torch7rs._cli.failures import blaming, complain, show
from torch7rs._cli.models import explaining, load_model
from torch7rs._cli.predict.classes import best_classes, read_labels, score_rows
from torch7rs._cli.predict.fitting import Fitter
from torch7rs._cli.predict.outputs import is_array, is_folder, names_in, stacked, write_array
from torch7rs._cli.predict.presets import Preset, adjusted
from torch7rs._cli.progress import tracked
from torch7rs._cli.targets import check_targets
from torch7rs._text import counted, printable, shape_text
from torch7rs.graph._nodes import flattened


def _pictures() -> Any:
    from torch7rs._cli.predict import pictures

    return pictures


def _files(path: str) -> list[str]:
    """`path`, or the pictures and arrays in that folder."""
    if not os.path.isdir(path):
        os.stat(path)
        return [path]
    files = sorted(entry.path for entry in os.scandir(path) if entry.is_file() and not entry.name.startswith("."))
    if found := [file for file in files if is_array(file) or _pictures().is_picture(file)]:
        return found
    raise ValueError(f"the folder {path} holds no pictures or .npy files")


def _read_array(path: str) -> Any:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"it is not a .npy file of numbers, or is cut short ({error})") from None
    if array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"expected numbers, not an array of {array.dtype} with shape {array.shape}")
    return np.array(array, np.float64 if array.dtype.kind in "bf" else np.int64, ndmin=1)


class Prediction:
    """One run of the command."""

    def __init__(self, options: Namespace) -> None:
        if options.labels and options.output:
            raise ValueError("--labels names the classes that are printed, and with --output none are")
        self._options = options
        self._inputs = list(chain.from_iterable(map(_files, options.inputs)))
        self._is_single = len(options.inputs) == 1 and not os.path.isdir(options.inputs[0])
        has_pictures = not all(map(is_array, self._inputs))
        if has_pictures:
            self._preset()
            _pictures()
        elif options.size:
            raise ValueError("--size is for pictures: an array goes to the model as it is")
        self._labels = read_labels(options.labels) if options.labels else None
        self._model = load_model(options.model, options.key)
        with explaining(f"the model in {options.model} cannot run"):
            # Double precision would be several times slower, and no pixel has more than 16 bits.
            self._compiled = nn.compile(self._model.float() if has_pictures else self._model)
        self._fitter = Fitter(self._model)

    def _preset(self) -> Preset:
        options = self._options
        return adjusted(options.preset, tuple(chain(*options.mean or ())), tuple(chain(*options.std or ())))

    def _read_picture(self, path: str) -> Any:
        pictures, size = _pictures(), self._options.size
        pixels = pictures.read_picture(path)
        fit = self._fitter.fit(size or pixels.shape[1:], may_resize=size is None)
        planes, height, width = fit.input[-3:]
        pixels = pictures.resized(pixels, height, width, crop=not fit.gives_planes)
        return np.ascontiguousarray(pictures.prepared(pixels, self._preset(), planes)).reshape(fit.input)

    def _output_for(self, path: str) -> Any:
        with blaming(path), explaining(path):
            outputs = flattened(self._compiled(_read_array(path) if is_array(path) else self._read_picture(path)))
            if len(outputs) != 1:
                raise ValueError(f"the model gives {len(outputs)} outputs, and predict takes one; --key picks a part")
            return np.atleast_1d(np.asarray(outputs[0]))

    def _results(self, paths: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """One bad file does not stop the others, but fails the command in the end."""
        failures = 0
        for path in paths:
            try:
                output = self._output_for(path)
            except (ValueError, OSError) as error:
                if len(self._inputs) == 1:
                    raise
                failures += 1
                complain(error)
            else:
                yield path, output
        if failures:
            raise ValueError(f"{failures:,} of {counted(len(self._inputs), 'input')} failed")

    def _check(self, *targets: str) -> None:
        check_targets(targets, [self._options.model, *self._inputs], self._options.force)

    def _write(self, target: str, output: Any) -> None:
        if is_array(target):
            return write_array(target, output)
        if (planes := _pictures().as_planes(output)) is None:
            raise ValueError(
                f"the model gives {shape_text(output.shape)}, which is no picture; a .npy file can hold it"
            )
        with blaming(target):
            _pictures().write_picture(target, planes, self._preset())

    def _print_classes(self, paths: Iterable[str]) -> None:
        for path, output in self._results(paths):
            rows = score_rows(output)
            for number, scores in enumerate(rows):
                heading = printable(path, 1000) + (f"[{number}]" if len(rows) > 1 else "")
                show(heading, *best_classes(self._model, scores, self._labels))

    def _write_file(self, paths: Iterable[str], target: str) -> None:
        if len(self._inputs) > 1 and not is_array(target):
            raise ValueError(f"{len(self._inputs):,} inputs need a folder or a .npy file as --output, not {target}")
        self._check(target)
        results = list(self._results(paths))
        output = results[0][1] if self._is_single else stacked(results)
        self._write(target, output)
        show(f"wrote {printable(target, 1000)}: {shape_text(output.shape)}")

    def _write_folder(self, paths: Iterable[str], folder: str) -> None:
        targets: dict[str, str] = {}
        for path, output in self._results(paths):
            if not targets:  # The first result shows which kind of file they all need.
                as_pictures = self._options.preset and _pictures().as_planes(output) is not None
                targets = names_in(folder, self._inputs, ".png" if as_pictures else ".npy")
                self._check(*targets.values())
                os.makedirs(folder, exist_ok=True)
            self._write(targets[path], output)
        show(f"wrote {counted(len(targets), 'file')} in {printable(folder, 1000)}")

    def run(self) -> None:
        output = self._options.output
        with tracked(self._inputs, "predicting") as paths:
            if not output:
                self._print_classes(paths)
            elif is_folder(output):
                self._write_folder(paths, output)
            else:
                self._write_file(paths, output)
