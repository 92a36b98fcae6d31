"""Beyond the headline rows: other types, in-place forms, matrices of every proportion, and small products."""

from __future__ import annotations

from collections.abc import Iterator

from inputs import doubles, floats, indices, octets
from rows import Row, Table, race

from . import operations as op
from .operations import IN_SEQUENCE
from .sweep import TURN

LENGTHS = [1_001, 100_001, 3_000_001]
PROPORTIONS = [(31, 33), (301, 333), (1501, 1499), (100_001, 7), (40_001, 17), (20_001, 40), (7, 100_001)]
BATCHES = [(10_001, 3), (10_001, 4), (3_001, 8), (501, 24), (301, 31), (65, 63), (9, 129)]
TYPES = {"Float": floats, "Double": doubles}


def by_length(n: int) -> Iterator[Row]:
    for kind, draw in TYPES.items():
        x = {"x": draw(n)}
        in_place = race("x.cmul(y)", "np.multiply(x, y, x)", "x.mul_(y)")
        yield Row(f"by a number {kind}/{n}", op.everywhere("x * 2"), x)
        yield Row(f"in place {kind}/{n}", in_place, x | {"y": draw(n, low=1, high=1)})
        yield Row(f"max {kind}/{n}", op.everywhere("x.max()"), x)
        yield Row(f"dot {kind}/{n}", op.everywhere("x.dot(y)"), x | {"y": draw(n)}, tolerance=IN_SEQUENCE)
        yield Row(f"norm {kind}/{n}", race("x.norm()", "np.linalg.norm(x)", "x.norm()"), x, tolerance=IN_SEQUENCE)
        yield Row(f"sqrt {kind}/{n}", op.function("sqrt"), x)
    for kind, spec in {"Double": doubles(n), "Long": indices(n, below=99), "Byte": octets(n)}.items():
        yield Row(f"sum {kind}/{n}", op.SUM, {"x": spec})
    yield Row(f"clone/{n}", race("x.clone()", "x.copy()", "x.clone()"), {"x": floats(n)})
    yield Row(f"sort Double/{n}", op.sort_with_index(), {"x": doubles(n)}, "stable")


def by_proportion(rows: int, columns: int) -> Iterator[Row]:
    matrix, size = floats(rows, columns), f"{rows}x{columns}"
    x = {"x": matrix}
    for dim in (0, 1):
        for kind, draw in TYPES.items():
            summed = op.everywhere(f"x.sum({dim})")
            yield Row(f"sum dim {dim} {kind}/{size}", summed, {"x": draw(rows, columns)}, tolerance=IN_SEQUENCE)
        yield Row(f"max dim {dim}/{size}", op.max_with_index(dim), x)
        yield Row(f"cumsum dim {dim}/{size}", op.cumsum(dim), x, tolerance=IN_SEQUENCE)
    yield Row(f"add expanded column/{size}", op.ADD_EXPANDED, x | {"y": floats(rows, 1)})
    yield Row(f"add expanded row/{size}", op.ADD_EXPANDED, x | {"y": floats(1, columns)})
    yield Row(f"transposed copy/{size}", op.TRANSPOSED_COPY, x)
    picked = race("x.index(1, i)", "x.take(i, 1)", "x.index_select(1, i)")
    yield Row(f"index columns/{size}", picked, x | {"i": indices(columns, below=columns)})
    yield op.product(f"mv/{size}", matrix, floats(columns))
    yield op.product(f"transposed mv/{size}", matrix, floats(rows), "x.t() @ y")
    if columns <= 2_000:
        yield op.product(f"transposed mm/{size}", matrix, matrix, "x.t() @ y")


def small_products() -> Iterator[Row]:
    for count, n in BATCHES:
        yield op.product(f"bmm/{count}x{n}x{n}", floats(count, n, n), floats(count, n, n))
    for n in (7, 15, 20, 24, 25, 48, 65):
        for kind, draw in TYPES.items():
            yield op.product(f"mm {kind}/{n}", draw(n, n), draw(n, n))


ROWS = [
    *(row for n in LENGTHS for row in by_length(n)),
    *(row for shape in PROPORTIONS for row in by_proportion(*shape)),
    *small_products(),
]
TABLES = [Table("Other types, forms and proportions", ROWS, turn=TURN)]
