"""`inspect --input`: each layer's output size and multiply-adds."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from torch7rs._cli.failures import show
from torch7rs._cli.models import InputSize, dtype_for, explaining, load_model, misfit
from torch7rs._text import counted, listed, printable, shape_text
from torch7rs.graph import Variable
from torch7rs.graph._costs import layer_costs


def inspect_costs(path: str, key: str | None, sizes: Sequence[InputSize], as_json: bool) -> None:
    model = load_model(path, key)
    inputs = [Variable(shape, dtype_for(model, holds_indices)) for shape, holds_indices in sizes]
    with explaining(misfit(sizes)):
        whole, *layers = layer_costs(model, inputs[0] if len(inputs) == 1 else inputs)
    if as_json:
        described = [
            {"position": x.scope.position, "type": x.scope.label, "output": x.output, "multiply_adds": x.multiply_adds}
            for x in layers
        ]
        report = {"file": path, "output": whole.output, "multiply_adds": whole.multiply_adds, "layers": described}
        show(json.dumps(report, indent=2))
        return
    rows = [("position", "layer", "output", "multiply-adds")]
    for cost in layers or [whole]:
        texts = cost.scope.position, cost.scope.label, _output_text(cost.output)
        position, label, output = map(printable, texts)
        rows.append((position, label, output, f"{cost.multiply_adds:,}" if cost.multiply_adds else ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show(
        *("  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]).rstrip() for row in rows),
        "",
        f"output {printable(_output_text(whole.output))}; {counted(whole.multiply_adds, 'multiply-add')}",
    )


def _output_text(output: Any) -> str:
    if isinstance(output, tuple):
        return shape_text(output) or "number"
    return f"[{listed([_output_text(item) for item in (output.values() if isinstance(output, dict) else output)])}]"
