"""Products with one or two short sides, with either factor transposed."""

from __future__ import annotations

from inputs import doubles, floats
from rows import Row, Table

from . import operations as op
from .sweep import TURN

TYPES = {"Float": floats, "Double": doubles}
SOURCES = ["x @ y", "x.t() @ y", "x @ y.t()"]
SHAPES = [
    *(shape for a, b in [(3, 12), (7, 7), (23, 2)] for shape in [(3001, a, b), (a, 3001, b), (b, a, 3001)]),
    *(shape for side in (3, 12) for shape in [(side, 401, 403), (401, side, 403), (401, 403, side)]),
]


def product(kind: str, source: str, rows: int, depth: int, columns: int) -> Row:
    draw = TYPES[kind]
    x = draw(depth, rows) if "x.t" in source else draw(rows, depth)
    y = draw(columns, depth) if "y.t" in source else draw(depth, columns)
    return op.product(f"{source} {kind}/{rows}x{depth}x{columns}", x, y, source)


ROWS = [product(kind, source, *shape) for kind in TYPES for source in SOURCES for shape in SHAPES]
TABLES = [Table("Thin products", ROWS, turn=TURN)]
