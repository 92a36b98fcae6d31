"""Networks in Lua's `nn`, where the cost of each call counts. With `--th`, beside the real Torch7."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from harness.rows import OURS, TORCH7, Job, Ratio, Row, Table, lua_race

NETWORKS = f"local networks = dofile([[{Path(__file__).with_suffix('.lua')}]])"
ONE_THREAD = "Torch7, one thread"  # OpenMP's threads and OpenBLAS's can get in each other's way
LSTM = "2 layers in nngraph, Double"

# By name: the call that builds the work, what it is, and its steps.
WORKLOADS = {
    **{f"train an LSTM of {width}": (f"train_lstm({width})", f"{LSTM}; 20 clones, batch 50", 1) for width in (16, 128)},
    **{f"sample an LSTM of {width}": (f"sample_lstm({width})", f"{LSTM}; one step", 100) for width in (16, 128)},
    "train a tiny MLP": ("train_mlp()", "10-20-20-3, Double; batch 8", 100),
    "train a small convnet": ("train_convnet()", "two 5x5 convolutions, Float; 32x3x32x32", 1),
}


def timed(name: str, build: str, note: str, steps: int) -> Row:
    chunk = f"{NETWORKS}; run = networks.{build}; check = run"
    jobs = lua_race(chunk)
    jobs[ONE_THREAD] = replace(jobs[TORCH7], threads=1)
    return Row(f"lua_networks/{name}", jobs, note=note, tolerance=1e-4, per=steps)


def memory(name: str, build: str) -> Row:
    """Each side starts a process, in which nothing has been freed for reuse."""
    work = f"local run = networks.{build}; for _ = 1, 10 do run() end"
    spelling = f"peak_above({NETWORKS!r}, {work!r}, ours={{}})"
    jobs = {
        library: Job(library, (spelling.format(library == OURS),), "from harness.torch7 import peak_above", "0")
        for library in (OURS, TORCH7)
    }
    return Row(f"lua_networks/memory to {name}", jobs, note="peak above start-up", meter="reported")


TABLES = [
    Table(
        "Networks in Lua",
        [timed(name, *workload) for name, workload in WORKLOADS.items()],
        (Ratio("Ratio", OURS, (TORCH7, ONE_THREAD)),),
        turn=0.1,
    ),
    Table("Their memory", [memory(name, build) for name, (build, _, _) in WORKLOADS.items()]),
]
