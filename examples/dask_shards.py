"""The mean and principal components of data spread over a folder of `.t7` shards, computed on a Dask cluster.

Each shard holds a samples x features tensor. Workers map their shards into memory and send back only small summaries.
Without `-scheduler` a local cluster is started; with it, the folder must have the same path on every worker.

    python examples/dask_shards.py shards/ summary.t7 -workers 2
"""

# Dask has no annotations for Client and bags.
# mypy: allow-untyped-calls

from pathlib import Path
from typing import NamedTuple

from dask.bag.core import from_sequence
from distributed import Client

import torch7rs as t7


class Moments(NamedTuple):
    samples: int
    mean: t7.Tensor
    scatter: t7.Tensor


def summarise(shard: Path) -> Moments:
    data = t7.load(shard, mmap=True).double()
    mean = data.mean(0)
    centred = data - mean
    return Moments(len(data), mean, centred.t() @ centred)


def merge(a: Moments, b: Moments) -> Moments:
    """Chan's pairwise update, which stays accurate when the mean dwarfs the spread."""
    samples = a.samples + b.samples
    shift = b.mean - a.mean
    scatter = a.scatter + b.scatter + shift.t() @ shift * (a.samples * b.samples / samples)
    return Moments(samples, a.mean + shift * (b.samples / samples), scatter)


def main() -> None:
    cmd = t7.CmdLine()
    cmd.argument("folder", "holds the .t7 shards")
    cmd.argument("summary", "the .t7 file to write")
    cmd.option("-scheduler", "", "address of a running Dask scheduler")
    cmd.option("-workers", 2, "worker processes of the local cluster")
    params = cmd.parse()

    shards = sorted(Path(params.folder).resolve().glob("*.t7"))
    if not shards:
        raise SystemExit(f"no .t7 files in {params.folder}")
    local = {"n_workers": params.workers, "threads_per_worker": 1, "dashboard_address": None}
    with Client(params.scheduler) if params.scheduler else Client(**local) as client:
        client.run(t7.setnumthreads, 1)  # Dask already keeps every core busy.
        total = from_sequence(shards).map(summarise).fold(merge).compute()

    variances, components = t7.symeig(total.scatter / (total.samples - 1), "V")
    t7.save(
        params.summary,
        {"samples": total.samples, "mean": total.mean[0], "variances": variances, "components": components},
    )
    print(f"{total.samples} samples in {len(shards)} shards; the largest variance is {variances[-1]:.4f}")


if __name__ == "__main__":
    main()
