"""`convert` to ONNX and to PyTorch. An export gets its name only once it has been run beside the model."""

from __future__ import annotations

import importlib.util
import math
import os
import runpy
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from torch7rs._cli.failures import blaming, note, show
from torch7rs._cli.models import InputSize, dtype_for, explaining, load_model, misfit
from torch7rs._cli.progress import progress
from torch7rs._cli.targets import check_targets
from torch7rs._serial.atomic import atomic_path
from torch7rs._text import counted, printable
from torch7rs.export import Signature, to_onnx, to_pytorch
from torch7rs.graph._nodes import flattened
from torch7rs.graph._variables import TENSOR_TYPES

# Sums in single precision differ by their order, typically in the sixth digit of the largest output.
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-5


def _run_onnx(path: str, inputs: list[Any]) -> list[Any]:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised as well as logged.
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    narrowed = (x.astype(np.float32) if x.dtype.kind == "f" else x for x in inputs)
    return list(session.run(None, {slot.name: x for slot, x in zip(session.get_inputs(), narrowed, strict=True)}))


def _run_pytorch(folder: str, inputs: list[Any]) -> list[Any]:
    torch = importlib.import_module("torch")
    model = runpy.run_path(os.path.join(folder, "model.py"))["load"]()
    with torch.no_grad():
        return [y.numpy() for y in flattened(model(*map(torch.tensor, inputs)))]


class _Format(NamedTuple):
    write: Callable[[Any, str, Any], Signature]
    run: Callable[[str, list[Any]], list[Any]]
    runtime: str
    package: str


_FORMATS = {
    "onnx": _Format(to_onnx, _run_onnx, "ONNX Runtime", "onnxruntime"),
    "pytorch": _Format(to_pytorch, _run_pytorch, "PyTorch", "torch"),
}


def export(source: str, target: str, to: str, sizes: Sequence[InputSize], key: str | None, force: bool) -> None:
    form = _FORMATS[to]
    if to == "onnx":
        folder, name = os.path.split(target)
        names = [name]
    else:
        folder, name, names = target, "", ["model.py", "model.safetensors"]
    check_targets([os.path.join(folder, name) for name in names], [source], force)
    model = load_model(source, key)
    # On Windows, a runtime that failed may still hold its files, and that failure is the one to report.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as staging,
        progress(f"exporting {source}", os.path.getsize(source)),
    ):
        staged = os.path.join(staging, name)
        with blaming(target), explaining(f"cannot export {source}"):
            signature, sizes = _write(form, model, staged, sizes)
        verdict = _check(form, model, staged, sizes) if importlib.util.find_spec(form.package) else None
        written = {os.path.join(folder, name): os.path.join(staging, name) for name in sorted(os.listdir(staging))}
        check_targets(written, [source], force)
        if to == "pytorch":
            os.makedirs(folder, exist_ok=True)
        with blaming(target):
            _publish(written)
    size = counted(sum(map(os.path.getsize, written)), "byte")
    show(f"wrote {printable(' and '.join(written), 1000)}: {size}", *_signature_lines(signature))
    if verdict is None:
        note(f"the export was not run beside the model: that needs {form.runtime} (pip install {form.package})")
    else:
        show(verdict)


def _samples(model: Any, sizes: Sequence[InputSize]) -> list[Any]:
    """Numbers from 0 to 1, which suit logarithms and roots too, and the indices that every table has."""
    random = np.random.default_rng(0)
    return [
        (random.integers(1, 3, shape) if indices else random.random(shape)).astype(dtype_for(model, indices))
        for shape, indices in sizes
    ]


def _as_input(arrays: list[Any]) -> Any:
    tensors = [TENSOR_TYPES[array.dtype.name](array) for array in arrays]
    return tensors[0] if len(tensors) == 1 else tensors


def _write(form: _Format, model: Any, path: str, sizes: Sequence[InputSize]) -> tuple[Signature, Sequence[InputSize]]:
    """Also returns the sizes that were used: a batch of two, if one of one would stay fixed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the export takes only a batch of one")
        try:
            return form.write(model, path, _as_input(_samples(model, sizes))), sizes
        except UserWarning:
            sizes = [size._replace(shape=(2, *size.shape[1:])) for size in sizes]
    return form.write(model, path, _as_input(_samples(model, sizes))), sizes


def _check(form: _Format, model: Any, path: str, sizes: Sequence[InputSize]) -> str:
    inputs = _samples(model, sizes)
    with explaining(f"{misfit(sizes)} of random numbers (indices need :long after the size)"):
        expected = [np.atleast_1d(np.asarray(y, np.float64)) for y in flattened(model.forward(_as_input(inputs)))]
    try:
        found = [np.atleast_1d(y) for y in form.run(path, inputs)]
    except Exception as error:  # The runtimes' own classes share no narrower base.
        raise ValueError(f"nothing was written, because the export fails in {form.runtime}: {error}") from error
    if (shapes := [y.shape for y in found]) != (wanted := [y.shape for y in expected]):
        raise ValueError(f"nothing was written, because the export gives the shapes {shapes}, and the model {wanted}")
    if not any(np.isfinite(y).any() for y in expected):
        return f"not compared with {form.runtime}: on a random input, the model itself gives only NaN or infinity"
    gaps = [_gap(*pair) for pair in zip(expected, found, strict=True)]
    for difference, scale in gaps:
        if difference > _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * scale:
            raise ValueError(
                f"nothing was written, because in {form.runtime} the export differs from the model by "
                f"{difference:.2g}, in outputs of up to {scale:.3g}"
            )
    difference, scale = map(max, zip(*gaps, strict=True))
    return f"checked in {form.runtime}: the largest difference is {difference:.2g}, in outputs of up to {scale:.3g}"


def _gap(expected: Any, found: Any) -> tuple[float, float]:
    """The largest difference, and the largest finite magnitude that was expected."""
    finite = np.isfinite(expected)
    alike = np.array_equal(expected[~finite], found[~finite], equal_nan=True) and np.isfinite(found[finite]).all()
    difference = np.abs(expected[finite] - found[finite]).max(initial=0) if alike else math.inf
    return float(difference), float(np.abs(expected[finite]).max(initial=0))


def _publish(files: dict[str, str]) -> None:
    """No target is replaced until all have been copied."""
    with ExitStack() as stack:
        for target, staged in files.items():
            with open(staged, "rb") as source, open(stack.enter_context(atomic_path(target)), "wb") as copy:
                shutil.copyfileobj(source, copy)


def _signature_lines(signature: Signature) -> list[str]:
    ends = ("input: ", signature.inputs), ("output:", signature.outputs)
    return [f"  {end} {' x '.join(map(str, shape)) or 1}" for end, shapes in ends for shape in shapes]
