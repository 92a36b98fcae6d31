"""A graph as an ONNX file."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from torch7rs._engine import __version__
from torch7rs._serial.atomic import atomic_path
from torch7rs.export._onnx.operators import translate
from torch7rs.export._onnx.writer import Writer, element_type, narrowed
from torch7rs.export._sizes import named_shapes
from torch7rs.graph import Graph

# The oldest that has all the operators used, so that as many runtimes as possible can read the file.
OPSET, IR_VERSION = 17, 8
# A protocol buffer holds 2 GB, and the nodes need some of that.
MAX_INLINE_BYTES = 2**31 - 2**24
_SMALL_BYTES = 1024
_ALIGNMENT = 4096


def write_onnx(graph: Graph, path: str) -> None:
    writer = Writer()
    input_names, output_names = _numbered("input", len(graph.inputs)), _numbered("output", len(graph.outputs))
    writer.declare(graph.inputs, [writer.unique(name) for name in input_names])
    for name in output_names:
        writer.unique(name)
    translate(writer, graph)
    writer.name_outputs(graph.outputs, output_names)
    ends = zip((input_names, output_names), (graph.inputs, graph.outputs), named_shapes(graph), strict=True)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, element_type(x.dtype), shape) for name, x, shape in zip(*end, strict=True)]
        for end in ends
    )
    model = helper.make_model(
        helper.make_graph(writer.nodes, "model", inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="torch7rs",
        producer_version=__version__,
    )
    external = sum(array.size * narrowed(array.dtype).itemsize for array in writer.arrays.values()) > MAX_INLINE_BYTES
    with ExitStack() as stack:
        file = stack.enter_context(open(stack.enter_context(atomic_path(path)), "wb"))
        data = stack.enter_context(open(stack.enter_context(atomic_path(f"{path}.data")), "wb")) if external else None
        for name, array in writer.arrays.items():
            array = np.asarray(array, narrowed(array.dtype), order="C")
            if data is None or array.nbytes < _SMALL_BYTES:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
            else:
                model.graph.initializer.append(_stored_outside(name, array, data, f"{os.path.basename(path)}.data"))
        file.write(model.SerializeToString())
        file.flush()  # A full disk must show before the weights replace those of an earlier export.


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{i}" for i in range(count)]


def _stored_outside(name: str, array: Any, file: IO[bytes], location: str) -> onnx.TensorProto:
    file.write(bytes(-file.tell() % _ALIGNMENT))  # so that a runtime can map it
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": file.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(array.data)
    return tensor
