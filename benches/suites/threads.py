"""The thread pool: what a second thread gains, what too many cost, idling, and releasing the GIL."""

from __future__ import annotations

from dataclasses import replace

from harness.inputs import floats
from harness.rows import OURS, Job, Ratio, Row, Table

from . import operations as op
from . import shapes, tensors

POOLS = {"1 thread": 1, "2 threads": 2, "8 threads": 8}
SCALING = (Ratio("2 against 1", "2 threads", ("1 thread",)), Ratio("8 against 2", "8 threads", ("2 threads",)))
ROWS = {row.name: row for row in [*tensors.ROWS, *shapes.SIZES]}

SHARED = [
    "function/exp Double",
    "function/tanh Float",
    "function/sin Double",
    "function/pow Float",
    "order/sort with index",
    "order/sort rows",
    "order/topk rows",
    "product/mm Float",
    "product/bmm",
    "product/xcorr2 5x5",
    "product/xcorr2 64 planes",
    "linalg/gesv",
    "random/normal",
    "add/100001",
    "add/10000001",
    "sum/100001",
]
LONG_CALLS = ["function/sin Double", "order/sort rows", "product/mm Float", "linalg/potrf"]


def on_each_pool(row: Row) -> Row:
    return replace(row, jobs={column: replace(row.jobs[OURS], threads=count) for column, count in POOLS.items()})


def from_two_python_threads(row: Row) -> Row:
    """The call twice, with a pool of one, so that only a released GIL lets the two overlap."""
    setup = f"""
from concurrent.futures import ThreadPoolExecutor
executor = ThreadPoolExecutor(2)
def call(_): return {row.jobs[OURS].spellings[0]}
"""
    mappers = {"in turn": "map", "at once": "executor.map"}
    jobs = {
        column: Job(OURS, (f"list({mapper}(call, (0, 1)))",), setup, "_[1]", 1) for column, mapper in mappers.items()
    }
    return replace(row, name=f"gil/{row.name}", jobs=jobs)


IDLE = Row("idle/after mm", op.everywhere("x @ x"), {"x": floats(1024, 1024)}, meter="idle")

TABLES = [
    Table("Threads", [on_each_pool(ROWS[name]) for name in SHARED], SCALING),
    Table(
        "Two calls from two Python threads",
        [from_two_python_threads(ROWS[name]) for name in LONG_CALLS],
        (Ratio("Overlap", "at once", ("in turn",)),),
    ),
    Table("CPU time in the half second after a call", [IDLE], ()),
]
