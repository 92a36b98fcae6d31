"""The headline rows again, each shrunk and grown to odd sizes."""

from __future__ import annotations

import math
from dataclasses import replace

from rows import Row, Table

from . import tensors
from .sweep import TURN

ELEMENTS = [120, 2_000, 30_000, 400_000]
BEYOND_THE_CACHE = 30_000_000
FIXED_UP_TO = 8  # a kernel's side, or a number of right-hand sides
SHORTEST = 11  # holds a kernel, and the ten of `topk`


def scaled(row: Row, elements: int) -> Row:
    """The row with about this many elements in its largest input."""
    largest = max((spec.shape for spec in row.inputs.values()), key=math.prod)
    factor = (elements / math.prod(largest)) ** (1 / len(largest))

    def side(length: int) -> int:
        return length if length <= FIXED_UP_TO else max(SHORTEST, round(length * factor) | 1)

    inputs = {
        name: replace(spec, shape=tuple(map(side, spec.shape)), high=side(int(spec.high)) if name == "i" else spec.high)
        for name, spec in row.inputs.items()
    }
    tolerance = max(row.tolerance, 8 / elements**0.5) if row.compare == "moments" else row.tolerance
    return replace(row, name=f"{row.name}/{elements}", inputs=inputs, tolerance=tolerance)


LINEAR_TIME = [*tensors.POINTWISE, *tensors.FUNCTIONS, *tensors.REDUCTIONS, *tensors.RANDOM]
OTHERS = [*tensors.ORDER, *tensors.PRODUCTS, *tensors.LINEAR_ALGEBRA]
SAME_AS_ANOTHER = ("pointwise/add, in cache", "product/mm medium")
ROWS = [
    scaled(row, elements)
    for rows, sizes in [(LINEAR_TIME, [*ELEMENTS, BEYOND_THE_CACHE]), (OTHERS, ELEMENTS)]
    for row in rows
    if row.name not in SAME_AS_ANOTHER
    for elements in sizes
]
TABLES = [Table("The headline rows at other sizes", ROWS, turn=TURN)]
