"""Products with one or two short sides, with either factor transposed."""

from __future__ import annotations

from rows import Table

from . import operations as op
from .forms import TYPES
from .sweep import TURN

SOURCES = ["x @ y", "x.t() @ y", "x @ y.t()"]
SHAPES = [
    *(shape for a, b in [(3, 12), (7, 7), (23, 2)] for shape in [(3001, a, b), (a, 3001, b), (b, a, 3001)]),
    *(shape for side in (3, 12) for shape in [(side, 401, 403), (401, side, 403), (401, 403, side)]),
]

ROWS = [
    op.product_of_sides(f"{source} {kind}/{'x'.join(map(str, sides))}", draw, source, sides)
    for kind, draw in TYPES.items()
    for source in SOURCES
    for sides in SHAPES
]
TABLES = [Table("Thin products", ROWS, turn=TURN)]
