"""A graph as PyTorch source and its weights. Nothing here needs PyTorch.

`operators` turns each node into a statement, `structure` gathers the statements into modules that follow the
model's own containers, and `source` prints those.
"""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import safetensors.numpy

from torch7rs._serial.atomic import atomic_path
from torch7rs.export._pytorch.operators import translate
from torch7rs.export._pytorch.source import source_and_weights
from torch7rs.export._pytorch.statements import Translator
from torch7rs.export._pytorch.structure import class_of, module_of
from torch7rs.graph import Graph


def write_pytorch(graph: Graph, folder: str) -> None:
    translator = Translator(graph)
    statements = translate(translator, graph)
    inputs, outputs = (
        [translator.name(x) for x in graph.inputs],
        [translator.result(y, statements) for y in graph.outputs],
    )
    if len(inputs) == len(outputs) == 1:
        model = module_of(translator, statements, inputs[0], outputs[0], "Model")
    else:
        model = class_of(translator, statements, inputs, outputs, "Model")
    source, weights = source_and_weights(model, translator, graph)
    arrays = {key: np.asarray(x.value, translator.dtype(x), order="C") for key, x in weights.items()}
    os.makedirs(folder, exist_ok=True)
    with atomic_path(Path(folder, "model.py")) as code, atomic_path(Path(folder, "model.safetensors")) as data:
        Path(code).write_text(source, encoding="utf-8")
        safetensors.numpy.save_file(arrays, data, {"format": "pt"})
