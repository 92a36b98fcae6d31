"""Each family from 10 elements to 100 million, at odd lengths, and the shapes at which libraries tend to stumble."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from inputs import doubles, floats, half_set_mask, indices, octets, positive_definite
from rows import Row, Table, race

from . import operations as op
from .tensors import LINEAR_ALGEBRA

LENGTHS = [11, 1_001, 10_001, 100_001, 1_000_001, 10_000_001, 100_000_001]
LONGEST_SORT = 10_000_001  # at the next length one call takes the peers many seconds, or gigabytes
AROUND_THREADING = [16_383, 32_767, 32_769, 65_537, 131_073, 262_145]
TURN = 0.015


def by_length(n: int) -> Iterator[Row]:
    x = floats(n)
    yield Row(f"add/{n}", op.ADD, {"x": x, "y": x})
    yield Row(f"exp/{n}", op.function("exp"), {"x": x})
    yield Row(f"sum/{n}", op.SUM, {"x": x})
    if n in AROUND_THREADING:
        return
    yield Row(f"compare/{n}", op.COMPARE, {"x": x})
    yield Row(f"max with index/{n}", op.max_with_index(0), {"x": x})
    yield Row(f"masked select/{n}", op.MASKED_SELECT, {"x": x, "m": half_set_mask(n)})
    yield op.random_fill(f"uniform/{n}", "uniform", x)
    yield Row(f"byte to float/{n}", op.TO_FLOAT, {"x": octets(n)})
    if n <= LONGEST_SORT:
        yield Row(f"sort/{n}", op.sort_with_index(), {"x": x}, "stable")
        yield Row(f"index/{n}", op.INDEX, {"x": x, "i": indices(n, below=n)})
        yield Row(f"cumsum/{n}", op.cumsum(0), {"x": doubles(n)})


def by_order(n: int) -> Iterator[Row]:
    yield op.product(f"mm/{n}", floats(n, n), floats(n, n))
    yield Row(f"gesv/{n}", LINEAR_ALGEBRA[0].jobs, {"a": positive_definite(n), "b": doubles(n, 1)})


def power_of_two_strides() -> Iterator[Row]:
    for n in (1023, 1024, 1025):
        x = floats(n, n)
        yield Row(f"stride/transposed copy {n}", op.TRANSPOSED_COPY, {"x": x})
        yield Row(f"stride/add transposed {n}", op.ADD_TRANSPOSED, {"x": x, "y": x})
        yield Row(f"stride/sum dim 0 {n}", op.everywhere("x.sum(0)"), {"x": x})
    yield Row("stride/every other element", op.everywhere("x[::2] + x[1::2]"), {"x": floats(2_000_002)})
    yield Row("stride/one column", op.everywhere("x[:, 5].sum()"), {"x": floats(16384, 1024)})


def short_inner_dimension() -> Iterator[Row]:
    x = floats(300_001, 3)
    yield Row("short/add expanded row", op.ADD_EXPANDED, {"x": x, "y": floats(1, 3)})
    yield Row("short/add expanded column", op.ADD_EXPANDED, {"x": x, "y": floats(300_001, 1)})
    yield Row("short/add narrowed", op.everywhere("x[:, :2] + x[:, 1:]"), {"x": x})
    yield Row("short/transposed copy", op.TRANSPOSED_COPY, {"x": x})
    yield Row("short/sum dim 0", op.everywhere("x.sum(0)"), {"x": x}, tolerance=1e-3)  # NumPy adds in sequence
    yield Row("short/sum dim 1", op.everywhere("x.sum(1)"), {"x": x})
    yield Row("short/max dim 1", op.max_with_index(1), {"x": x})
    yield Row("short/cumsum dim 1", op.cumsum(1), {"x": x})
    yield Row("short/sort rows", op.sort_with_index(), {"x": x}, "stable")
    yield Row("short/index rows", op.INDEX, {"x": x, "i": indices(300_001, below=300_001)})


def middle_dimension() -> Iterator[Row]:
    for shape in [(101, 103, 105), (10_001, 33, 3), (33, 3, 10_001)]:
        x, label = floats(*shape), "x".join(map(str, shape))
        yield Row(f"middle/sum {label}", op.everywhere("x.sum(1)"), {"x": x})
        yield Row(f"middle/max {label}", op.max_with_index(1), {"x": x})
    cube = {"x": floats(101, 103, 105)}
    yield Row("middle/std", race("x.std(1)", "x.std(1, ddof=1)", "x.std(1)"), cube)
    yield Row("middle/cumsum", op.cumsum(1), cube)


def awkward_products() -> Iterator[Row]:
    square = floats(513, 513)
    yield op.product("thin/tall by small", floats(100_001, 3), floats(3, 3))
    yield op.product("thin/long inner", floats(8, 100_001), floats(100_001, 8))
    yield op.product("thin/short inner", floats(1025, 4), floats(4, 1025))
    yield op.product("thin/one row", floats(1, 1025), floats(1025, 1025))
    yield op.product("thin/eight columns", floats(1025, 1025), floats(1025, 8))
    yield op.product("transposed/left", square, square, "x.t() @ y")
    yield op.product("transposed/right", square, square, "x @ y.t()")
    yield op.product("transposed/both", square, square, "x.t() @ y.t()")
    yield op.product("transposed/mv", floats(2049, 2049), floats(2049), "x.t() @ y")


def awkward_sorts() -> Iterator[Row]:
    x = floats(1_000_001)
    yield Row("sort/already sorted", op.sort_with_index(), {"x": replace(x, structure="sorted")}, "stable")
    yield Row("sort/few values", op.sort_with_index(), {"x": indices(1_000_001, below=4)}, "stable")
    yield Row("sort/against unstable sorts", op.sort_with_index(stable=False), {"x": x}, "only torch7rs is stable")


SIZES = [
    *(row for n in sorted(LENGTHS + AROUND_THREADING) for row in by_length(n)),
    *(row for n in (3, 11, 33, 101, 317, 1001) for row in by_order(n)),
]
SHAPES = [*power_of_two_strides(), *short_inner_dimension(), *middle_dimension(), *awkward_products(), *awkward_sorts()]
TABLES = [Table("Sizes", SIZES, turn=TURN), Table("Shapes", SHAPES, turn=TURN)]
