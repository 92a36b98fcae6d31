"""Sizes and shapes beside the headline rows. Each special route of the engine names the row that it is kept for."""

from __future__ import annotations

from collections.abc import Iterator

from harness.inputs import floats, indices, octets
from harness.rows import OURS, Job, Row, Table, race

from . import operations as op

LENGTHS = [1_001, 100_001, 10_000_001]
POINTS = floats(300_001, 3)
MATRIX = floats(301, 333)


def by_length(n: int) -> Iterator[Row]:
    x = floats(n)
    yield Row(f"add/{n}", op.ADD, {"x": x, "y": x})
    yield Row(f"exp/{n}", op.function("exp"), {"x": x})
    yield Row(f"sum/{n}", op.SUM, {"x": x})


def copies() -> Iterator[Row]:
    channels_first = race(
        "x.permute(2, 0, 1).contiguous()", "x.transpose(2, 0, 1).copy()", "x.permute(2, 0, 1).contiguous()"
    )
    yield Row("copy/transposed", op.TRANSPOSED_COPY, {"x": MATRIX})
    yield Row("copy/transposed points", op.TRANSPOSED_COPY, {"x": POINTS})
    yield Row("copy/image to planes", channels_first, {"x": octets(480, 640, 3)})
    yield Row("copy/index points", op.INDEX, {"x": POINTS, "i": indices(300_001, below=300_001)})
    yield Row("copy/cat columns", op.cat(1), {"x": POINTS, "y": POINTS})


def pointwise() -> Iterator[Row]:
    in_place = race("x.cmul(y)", "np.multiply(x, y, x)", "x.mul_(y)")
    yield Row("pointwise/in place", in_place, {"x": floats(100_001), "y": floats(100_001, low=1, high=1)})
    yield Row("pointwise/by a number", op.everywhere("x * 2"), {"x": floats(100_001)})
    yield Row("pointwise/every other element", op.everywhere("x[::2] + x[1::2]"), {"x": floats(2_000_002)})
    for name, x in {"matrix": MATRIX, "points": POINTS}.items():
        yield Row(f"pointwise/{name} plus a row", op.ADD_EXPANDED, {"x": x, "y": floats(1, x.shape[1])})
        yield Row(f"pointwise/{name} plus a column", op.ADD_EXPANDED, {"x": x, "y": floats(x.shape[0], 1)})


def reductions() -> Iterator[Row]:
    for name, x in {"matrix": MATRIX, "points": POINTS, "scores": floats(10_000, 10)}.items():
        for dim in (0, 1):
            summed = op.everywhere(f"x.sum({dim})")
            yield Row(f"reduce/sum {name} dim {dim}", summed, {"x": x}, tolerance=op.IN_SEQUENCE)
            yield Row(f"reduce/max {name} dim {dim}", op.max_with_index(dim), {"x": x})


def products() -> Iterator[Row]:
    """Rows, depth and columns, as the three products of a linear layer have them, and then thin ones."""
    for rows, depth, columns in [(1, 1024, 1024), (16, 16, 16), (50, 128, 512), (64, 784, 2048)]:
        size = f"{rows}x{depth}x{columns}"
        yield op.product_of_sides(f"product/forward {size}", floats, "x @ y.t()", (rows, depth, columns))
        yield op.product_of_sides(f"product/input gradient {size}", floats, "x @ y", (rows, columns, depth))
        yield op.product_of_sides(f"product/weight gradient {size}", floats, "x.t() @ y", (columns, rows, depth))
    yield op.product_of_sides("product/ten classes", floats, "x @ y.t()", (64, 512, 10))
    yield op.product_of_sides("product/four samples", floats, "x @ y.t()", (4, 1024, 1024))
    yield op.product_of_sides("product/sixteen samples", floats, "x @ y.t()", (16, 1024, 1024))
    yield op.product_of_sides("product/rotate points", floats, "x @ y", (100_001, 3, 3))
    yield op.product_of_sides("product/covariance", floats, "x.t() @ y", (8, 100_001, 8))
    yield op.product("product/small batches", floats(10_001, 4, 4), floats(10_001, 4, 4))


def growth() -> Iterator[Row]:
    """The time is for each row added, so it stays level if growing is linear."""
    for n in (5_000, 50_000):
        grow = f"reduce(lambda x, i: x.resize(i, 8), range(1, {n} + 1), t7.FloatTensor())"
        jobs = {OURS: Job(OURS, (grow,), setup="from functools import reduce")}
        yield Row(f"resize/a row at a time to {n}", jobs, expected=f"np.zeros(({n}, 8), 'f4')", per=n)


SIZES = [row for n in LENGTHS for row in by_length(n)]
TABLES = [
    Table("Sizes and shapes", [*SIZES, *copies(), *pointwise(), *reductions(), *products(), *growth()], turn=0.015)
]
