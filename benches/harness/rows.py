"""What a benchmark is made of: tables of rows, in which each column is one way to do the same job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .inputs import Input

OURS, NUMPY, PYTORCH, TORCHFILE = "torch7rs", "NumPy", "PyTorch", "torchfile"
ONNX_RUNTIME, OPENVINO, NCNN = RUNTIMES = "ONNX Runtime", "OpenVINO", "ncnn"  # they run networks that PyTorch exports
TORCH7, TH_VARIABLE = "Torch7", "TORCH7_TH"  # the real one, and how its process learns the path of `th`
BEFORE = "before"  # another build of torch7rs

Meter = Literal["time", "idle", "peak", "scratch", "growth", "reported"]


@dataclass(frozen=True)
class Job:
    """Python source that runs in one library's process, with the row's inputs as variables."""

    library: str
    spellings: tuple[str, ...]  # expressions or assignments for the same work; the fastest counts
    setup: str = ""
    result: str = "_"  # what is checked, where `_` is the value of the spelling
    threads: int = 2


@dataclass(frozen=True)
class Row:
    name: str
    jobs: Mapping[str, Job]  # by column
    inputs: Mapping[str, Input] = field(default_factory=dict)
    note: str = ""
    expected: str = ""  # an untimed NumPy expression for the result, where NumPy has no column
    compare: Literal["values", "magnitudes", "moments"] = "values"
    tolerance: float = 1e-5  # relative to the largest value
    meter: Meter = "time"
    per: int = 1  # operations in one call

    def describe(self) -> str:
        operands = dict.fromkeys(str(spec) for spec in self.inputs.values() if spec.structure != "result")
        return "; ".join(filter(None, [", ".join(operands), self.note]))


@dataclass(frozen=True)
class Ratio:
    """The best figure among the `rivals` over that of the `subject`: above 1, the subject is ahead."""

    heading: str
    subject: str
    rivals: tuple[str, ...]


AGAINST_PEERS = Ratio("Ratio", OURS, (NUMPY, PYTORCH, TORCHFILE, TORCH7, *RUNTIMES))


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]
    ratios: tuple[Ratio, ...] = (AGAINST_PEERS,)
    turn: float = 0.06  # seconds that a column runs before the next has its turn

    def __post_init__(self) -> None:
        if len({row.name for row in self.rows}) < len(self.rows):
            raise ValueError(f"rows of {self.title!r} share a name, so their figures would be mixed")


def against_before(table: Table) -> Table:
    """The table with another build in place of the peers. Each row keeps the first of our columns."""
    rows = [
        replace(row, jobs={OURS: job, BEFORE: replace(job, library=BEFORE)})
        for row in table.rows
        if (job := next((job for job in row.jobs.values() if job.library == OURS), None)) and row.meter == "time"
    ]
    return replace(table, rows=rows, ratios=(Ratio("Speed-up", OURS, (BEFORE,)),))


Spelling = str | tuple[str, ...] | Job | None


def race(ours: Spelling, numpy: Spelling = None, pytorch: Spelling = None) -> dict[str, Job]:
    """One column for each library that has a spelling."""
    columns = {OURS: ours, NUMPY: numpy, PYTORCH: pytorch}
    return {
        library: job if isinstance(job, Job) else Job(library, (job,) if isinstance(job, str) else job)
        for library, job in columns.items()
        if job is not None
    }


def lua_race(chunk: str) -> dict[str, Job]:
    """Ours and the real Torch7, on Lua source that defines the globals `run`, which is timed, and `check`, a number."""
    ours = f"lua = t7.lua.Runtime(); lua.execute({chunk!r}); run, check = lua.globals.run, lua.globals.check"
    return {
        OURS: Job(OURS, ("run()",), ours, "check()"),
        TORCH7: Job(TORCH7, ("script.call('run')",), f"script = torch7.Script({chunk!r})", "script.call('check')"),
    }
