"""Writing a model as an ONNX file or as PyTorch source."""

from __future__ import annotations

import os
import warnings
from typing import Any, NamedTuple

from torch7rs._extras import needing
from torch7rs.export._pytorch import write_pytorch
from torch7rs.export._sizes import named_shapes
from torch7rs.graph import Graph, LoweringError, Variable, example, lower
from torch7rs.graph._nodes import flattened, refilled
from torch7rs.graph._sizes import same

__all__ = ["Signature", "to_onnx", "to_pytorch"]


class Signature(NamedTuple):
    """The shapes that an export takes and gives. A size that is free has a name, such as "batch"."""

    inputs: list[tuple[int | str, ...]]
    outputs: list[tuple[int | str, ...]]


def to_onnx(model: Any, path: str | os.PathLike[str], example_input: Any) -> Signature:
    """Write what `model` computes in evaluation mode as an ONNX file, in single precision.

    Only the types and shapes of `example_input` count. Nested inputs and outputs are flattened depth first. Weights
    of more than 2 GB go to a second file, `path + ".data"`.
    """
    with needing("onnx", "exporting to ONNX", "onnx"):
        from torch7rs.export._onnx import write_onnx

    graph = _lowered(model, example_input)
    write_onnx(graph, os.fsdecode(path))
    return Signature(*named_shapes(graph))


def to_pytorch(model: Any, folder: str | os.PathLike[str], example_input: Any) -> Signature:
    """Write `model.py` and `model.safetensors` into `folder`. The former's `load()` gives the model in eval mode.

    Only the types and shapes of `example_input` count. Nested inputs and outputs are flattened depth first.
    """
    graph = _lowered(model, example_input)
    write_pytorch(graph, os.fsdecode(folder))
    return Signature(*named_shapes(graph))


def _lowered(model: Any, example_input: Any) -> Graph:
    leaves = flattened(example_input)
    if not leaves or not all(getattr(x, "shape", ()) and all(x.shape) for x in leaves):
        raise TypeError("the example input must be a tensor or an array that is not empty, or nested lists of those")
    graph = lower(model, example_input, free=True)
    if all(same(x.shape[0], 1) for x in graph.inputs) and _frees_a_batch_of_two(model, example_input, graph):
        warnings.warn(
            "the export takes only a batch of one, because the model drops that dimension from such an input. "
            "An example with a batch of two leaves the batch size free.",
            stacklevel=3,
        )
    return graph


def _frees_a_batch_of_two(model: Any, example_input: Any, graph: Graph) -> bool:
    doubled = [Variable([2, *map(example, x.shape[1:])], x.dtype) for x in graph.inputs]
    try:
        return not same(lower(model, refilled(example_input, doubled), free=True).inputs[0].shape[0], 2)
    except (IndexError, ValueError, LoweringError):
        return False
