"""Collecting ONNX nodes and constants under names that tell where they come from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper

from torch7rs._text import printable
from torch7rs.export._sizes import Formula, Measure, Ruler
from torch7rs.graph import Dim, Node, Variable

_SIZE_OPERATORS = {"add": "Add", "mul": "Mul", "maximum": "Max"}


def narrowed(dtype: Any) -> np.dtype[Any]:
    """The type that the file uses. ONNX Runtime has no convolution, pooling or recurrence in double precision."""
    return np.dtype("float32" if np.dtype(dtype) == "float64" else dtype)


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(narrowed(dtype)))


def _dotted(position: str) -> str:
    """`modules[0].weight` as `modules.0.weight`, which is how `named_tensors` has it."""
    return printable(position.replace("[", ".").replace("]", ""))


class Writer:
    """An ONNX graph in the making. Its tensors are known by name, and `op` takes variables for them too."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.arrays: dict[str, Any] = {}
        self.ruler = Ruler()
        self.current: Node | None = None
        self._names: dict[Variable, str] = {}
        self._literals: dict[object, str] = {}
        self._sizes: dict[Formula, str] = {}
        self._taken: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        found = name
        while self._taken[found]:
            found = f"{name}_{self._taken[name]}"
            self._taken[name] += 1
        self._taken[found] += 1
        return found

    def declare(self, variables: Sequence[Variable], names: Sequence[str]) -> None:
        self._names.update(zip(variables, names, strict=False))
        self.ruler.note(variables)

    def name(self, x: Variable | str | None) -> str:
        if not isinstance(x, Variable):
            return x or ""
        if x not in self._names:
            self._names[x] = self.weight(x.value.numpy(), x.name) if x.dim() else self.literal(x.value, x.dtype)
        return self._names[x]

    def weight(self, array: Any, name: str) -> str:
        name = self.unique(_dotted(name) or "constant")
        self.arrays[name] = array
        return name

    def literal(self, value: Any, dtype: str = "int64") -> str:
        """A small constant. Equal ones are stored once."""
        with np.errstate(over="ignore"):  # A bound such as 1e308 means infinity.
            array = np.asarray(value, narrowed(dtype))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._literals:
            self._literals[key] = self.weight(array, "constant")
        return self._literals[key]

    def ops(self, op: str, inputs: Sequence[Variable | str | None], count: int, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs. It is named after the layer, by its author's name for it if it has one."""
        scope = self.current.scope if self.current else None
        place = (scope.name or "/".join(filter(None, (_dotted(scope.position), scope.label)))) if scope else "output"
        name = printable(place)
        name = self.unique(f"{name}/{op}" if self._taken[name] else name)
        outputs = [self.unique(f"{name}:{i}") for i in range(count)]
        names = [self.name(x) for x in inputs]
        while names and not names[-1]:
            names.pop()
        self.nodes.append(helper.make_node(op, names, outputs, name, str(scope or ""), **attributes))
        return outputs

    def op(self, op: str, *inputs: Variable | str | None, **attributes: Any) -> str:
        return self.ops(op, inputs, 1, **attributes)[0]

    def sizes(self, sizes: Sequence[Dim]) -> str:
        """A vector of sizes, which is a constant unless some are free."""
        formulas = [self.ruler.formula(size, self.current.inputs if self.current else ()) for size in sizes]
        if all(isinstance(formula, int) for formula in formulas):
            return self.literal(formulas)
        parts = [self._evaluated(formula) for formula in formulas]
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=0)

    def scalar(self, size: Dim) -> str:
        return self.literal(size) if isinstance(size, int) else self.op("Squeeze", self.sizes([size]))

    def _evaluated(self, formula: Formula) -> str:
        if isinstance(formula, int):
            return self.literal([formula])
        if formula not in self._sizes:
            if isinstance(formula, Measure):
                found = self.op("Shape", formula.tensor, start=formula.dim, end=formula.dim + 1)
            else:
                left, right = self._evaluated(formula.left), self._evaluated(formula.right)
                if formula.op == "quotient":  # Div rounds toward zero
                    found = self.op("Div", self.op("Sub", left, self.op("Mod", left, right)), right)
                else:
                    found = self.op(_SIZE_OPERATORS[formula.op], left, right)
            self._sizes[formula] = found
        return self._sizes[formula]

    @contextmanager
    def subgraph(self) -> Iterator[list[onnx.NodeProto]]:
        """Collect nodes apart, for the body of a loop, which sees the tensors around it."""
        outer = self.nodes, self.ruler, self._sizes, self.current
        self.nodes, self.ruler, self._sizes = [], Ruler(self.ruler), dict(self._sizes)
        yield self.nodes
        self.nodes, self.ruler, self._sizes, self.current = outer

    def name_outputs(self, outputs: Sequence[Variable], names: Sequence[str]) -> None:
        """Give the graph's outputs their names, through a copy where the tensor has another role too."""
        self.current = None
        read = {name for node in self.nodes for name in _read_by(node)}
        producers = {name: node for node in self.nodes for name in node.output}
        counts = Counter(map(self.name, outputs))
        for y, name in zip(outputs, names, strict=True):
            if (old := self.name(y)) in producers and old not in read and counts[old] == 1:
                producers[old].output[list(producers[old].output).index(old)] = name
            else:
                self.op("Identity", old)
                self.nodes[-1].output[0] = name


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)
