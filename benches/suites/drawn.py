"""Shapes drawn at random, from a hundred elements to 16 million, to find the cliffs that chosen shapes miss."""

from __future__ import annotations

import math
import os
import random
from collections.abc import Iterator
from dataclasses import replace

from inputs import Input, half_set_mask, indices
from rows import Row, Table, race

from . import operations as op
from .forms import TYPES
from .operations import IN_SEQUENCE
from .sweep import TURN

DRAWS = 12
LARGEST = 1 << 24
ROUND_SIDES = [4, 8, 10, 12, 16, 24, 32, 48, 64, 100, 128]
rng = random.Random(int(os.environ.get("BENCH_SEED", "0")))


def draw_shape(ndim: int, most: int = LARGEST) -> list[int]:
    """Every order of magnitude is as likely. Sides are often lopsided, and a fifth are powers of two."""
    bits, shares = rng.uniform(math.log2(100), math.log2(most)), [rng.random() ** 1.5 + 0.03 for _ in range(ndim)]
    sides = [max(1.0, bits * share / sum(shares)) for share in shares]
    return [int(2 ** (math.floor(side) if rng.random() < 0.2 else side)) for side in sides]


def along_a_dimension() -> Iterator[Row]:
    def drawn(most: int = LARGEST) -> tuple[Input, int]:
        shape = draw_shape(rng.choice([2, 3]), most)
        return rng.choice(list(TYPES.values()))(*shape), rng.randrange(len(shape))

    x, dim = drawn()
    yield Row(f"sum dim {dim}", op.everywhere(f"x.sum({dim})"), {"x": x}, tolerance=IN_SEQUENCE)
    x, dim = drawn()
    yield Row(f"max dim {dim}", op.max_with_index(dim), {"x": x})
    x, dim = drawn()
    yield Row(f"cumsum dim {dim}", op.cumsum(dim), {"x": x}, tolerance=IN_SEQUENCE)
    x, dim = drawn(LARGEST // 16)
    yield Row(f"topk dim {dim}", race(f"x.topk(2, {dim}, True, True)[0]", None, f"x.topk(2, {dim})[0]"), {"x": x})
    x, dim = drawn()
    picked = race(f"x.index({dim}, i)", f"x.take(i, {dim})", f"x.index_select({dim}, i)")
    yield Row(f"index dim {dim}", picked, {"x": x, "i": indices(x.shape[dim], below=x.shape[dim])})
    x, dim = drawn()
    yield Row(f"cat dim {dim}", op.cat(dim), {"x": x, "y": x})


def layouts() -> Iterator[Row]:
    draw = rng.choice(list(TYPES.values()))
    shape = draw_shape(rng.choice([2, 3, 4]))
    expanded = draw(*(rng.choice([side, 1]) for side in shape))
    yield Row("add expanded", op.ADD_EXPANDED, {"x": draw(*shape), "y": expanded})
    rows, columns = draw_shape(2)
    yield Row("add transposed", op.ADD_TRANSPOSED, {"x": draw(rows, columns), "y": draw(columns, rows)})
    shape = draw_shape(rng.choice([3, 4]))
    order = tuple(rng.sample(range(len(shape)), len(shape)))
    contiguous = f"x.permute{order}.clone(memory_format=torch.contiguous_format)"
    permuted = race(f"x.permute{order}.clone()", f"x.transpose{order}.copy()", contiguous)
    yield Row(f"permute {order}", permuted, {"x": draw(*shape)})
    rows, columns = draw_shape(2)
    into = race("x.t().copy(y)", "np.copyto(x.T, y) or x.T", "x.t().copy_(y)")
    yield Row("copy into transposed", into, {"x": draw(rows, columns), "y": draw(columns, rows)})
    in_place = race("x[::2].mul(1)", "np.multiply(v := x[::2], 1, v)", "x[::2].mul_(1)")
    yield Row("every other row in place", in_place, {"x": draw(*draw_shape(2))})
    nonzero = race("m.nonzero()", "np.argwhere(m)", "m.nonzero()")
    yield Row("nonzero", nonzero, {"m": half_set_mask(*draw_shape(rng.choice([1, 2, 3])))})


def products() -> Iterator[Row]:
    draw = rng.choice(list(TYPES.values()))
    for source in ("x @ y", "x.t() @ y", "x @ y.t()"):
        yield op.product_of_sides(source, draw, source, draw_shape(3, 2 * LARGEST))
    rows, columns = draw_shape(2)
    yield op.product("mv", draw(rows, columns), draw(columns))
    yield op.product("transposed mv", draw(rows, columns), draw(rows), "x.t() @ y")
    count, m, k, n = draw_shape(4)
    yield op.product("bmm", draw(count, m, k), draw(count, k, n))


def round_sides() -> Iterator[Row]:
    """Short sides that are whole registers are the peers' best case."""

    def drawn(ndim: int, gap: int = 0) -> tuple[Input, int]:
        *sides, last = (rng.choice(ROUND_SIDES) for _ in range(ndim - 1))
        first = max(2, math.prod(draw_shape(1, LARGEST // 8)) // math.prod(sides) // last)
        return rng.choice(list(TYPES.values()))(first, *sides, last + gap), last

    x, _ = drawn(3)
    yield Row("sum round middle", op.everywhere("x.sum(1)"), {"x": x}, tolerance=IN_SEQUENCE)
    x, kept = drawn(rng.choice([2, 3]), 2)
    yield Row("add some columns", op.everywhere(f"x[..., :{kept}] + y[..., 2:]"), {"x": x, "y": x})
    x, kept = drawn(rng.choice([2, 3]), 2)
    dim = rng.randrange(len(x.shape))
    summed = op.everywhere(f"x[..., :{kept}].sum({dim})")
    yield Row(f"sum dim {dim} of some columns", summed, {"x": x}, tolerance=IN_SEQUENCE)


FAMILIES = [along_a_dimension, layouts, products, round_sides]
ROWS = [replace(row, name=f"{row.name}/{nth}") for family in FAMILIES for nth in range(DRAWS) for row in family()]
TABLES = [Table("Shapes drawn at random", ROWS, turn=TURN)]
