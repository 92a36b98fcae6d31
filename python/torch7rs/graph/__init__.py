"""A model as a graph of plain operations, which the exporters and `nn.compile` read.

A layer describes itself in `lower(self, graph, input)`, which is given a `Builder`, and variables for tensors.
"""

from torch7rs.graph._builder import Builder, Cell
from torch7rs.graph._lowering import lower
from torch7rs.graph._nodes import Graph, LoweringError, Node, Scope
from torch7rs.graph._running.interpreter import run
from torch7rs.graph._sizes import Dim, FreeSize, example, largest, smallest
from torch7rs.graph._variables import Slices, Variable

__all__ = [
    "Builder",
    "Cell",
    "Dim",
    "FreeSize",
    "Graph",
    "LoweringError",
    "Node",
    "Scope",
    "Slices",
    "Variable",
    "example",
    "largest",
    "lower",
    "run",
    "smallest",
]
