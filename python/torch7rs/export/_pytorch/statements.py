"""The parts from which the source is put together."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torch7rs.export._pytorch.ties import tied_views
from torch7rs.export._sizes import Formula, Measure, Ruler
from torch7rs.graph import FreeSize, Graph, Node, Scope, Variable

# Until the source is printed, tensors go by `v7`, constants by `c7`, and a statement's own module by `member`.
TENSOR, CONSTANT, MEMBER = re.compile(r"\bv\d+\b"), re.compile(r"\bc\d+\b"), re.compile(r"\bmember\b")
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass(eq=False)
class Module:
    """A module to construct: one of PyTorch's, or with `forward`, one of a class that the source defines.

    `role` is what the attribute that holds it is called, and `note` the name that the model's author gave it.
    """

    constructor: str
    role: str
    tensors: dict[str, Variable] = field(default_factory=dict)
    children: dict[str, Module] = field(default_factory=dict)
    forward: str = ""
    note: str = ""


@dataclass
class Statement:
    """`targets = code`. If `module` is not named in the code, it does the same and can stand in a `Sequential`."""

    targets: list[str]
    code: str
    scopes: list[Scope]
    op: str = ""
    module: Module | None = None

    @property
    def reads(self) -> list[str]:
        return TENSOR.findall(self.code)


def literal(value: Any) -> str:
    """Source for a setting. Every value that comes from the model passes through here."""
    if isinstance(value, tuple | list):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{'-' * (value < 0)}torch.{abs(value)}"
    if not (value is None or isinstance(value, int | float)):
        raise TypeError(f"expected a number among the layer's fields, got {value!r}")
    return repr(value)


class Translator:
    """Names the variables of a graph, and writes its sizes."""

    def __init__(self, graph: Graph) -> None:
        self.ruler = Ruler()
        self.constants: dict[str, Variable] = {}
        self.helpers: dict[str, None] = {}
        self.views = tied_views(graph.constants())
        self.latest: Variable = graph.inputs[0]
        self.current: Node | None = None
        self._names: dict[Variable, str] = {}
        met = [*graph.inputs, *graph.constants(), *(y for node in graph.walk() for y in node.outputs)]
        self.double = {x.dtype for x in met if x.dim() and x.dtype.startswith("float")} == {"float64"}

    def dtype(self, x: Variable) -> str:
        """The type in the export, where all floating tensors have one."""
        return ("float64" if self.double else "float32") if x.dtype.startswith("float") else x.dtype

    def rounded(self, value: Any) -> Any:
        """A number beyond single precision as the infinity that it is there. PyTorch would refuse it."""
        overflows = isinstance(value, float) and abs(value) > _LARGEST_FLOAT and not self.double
        return math.copysign(math.inf, value) if overflows else value

    def name(self, x: Variable | None) -> str:
        """Source for a variable."""
        if x is None:
            return "None"
        if x.value is not None and not x.dim():
            return f"({literal(self.rounded(x.value))})"
        if x in self.views:
            owner, view = self.views[x]
            return self.name(owner) + view
        if x not in self._names:
            self._names[x] = f"{'v' if x.value is None else 'c'}{len(self._names)}"
            if x.value is not None:
                self.constants[self._names[x]] = x
        return self._names[x]

    def result(self, y: Variable, statements: list[Statement]) -> str:
        """The name of an output. One that is a constant gets a statement, added to `statements`."""
        if y.value is None:
            return self.name(y)
        name, code = self.name(Variable(y.shape, y.dtype)), self.name(y)
        statements.append(Statement([name], f"{code}.clone()" if y.dim() else f"torch.tensor({code})", []))
        return name

    def size(self, size: Any) -> str:
        if not isinstance(size, FreeSize):
            return literal(size)
        return self._written(self.ruler.formula(size, self.current.inputs if self.current else ()))

    def sizes(self, sizes: Sequence[Any]) -> str:
        return f"({', '.join(map(self.size, sizes))}{',' * (len(sizes) == 1)})"

    def _written(self, formula: Formula) -> str:
        if isinstance(formula, int):
            return str(formula)
        if isinstance(formula, Measure):
            return f"{self.name(formula.tensor)}.size({formula.dim})"
        left, right = self._written(formula.left), self._written(formula.right)
        if formula.op == "maximum":
            return f"max({left}, {right})"
        if formula.op == "add":
            return f"({left} - {right[1:]})" if right.startswith("-") else f"({left} + {right})"
        return f"({left} {'*' if formula.op == 'mul' else '//'} {right})"
