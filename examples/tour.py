"""A tour of torch7rs: views, threaded maths, save and reload.

python examples/tour.py            # the tour
python examples/tour.py model.t7   # the size, mean, deviation and norm of every tensor in a file
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import torch7rs as t7


def views() -> None:
    print("== Views share memory")
    x = t7.range(1, 12).view(3, 4)
    x.select(1, 0).fill(0)
    x[1:, 2:].mul(10)
    print("1..12 as 3x4, after zeroing a column and scaling a corner through views:")
    print(x)
    print(f"its transpose has strides {tuple(x.t().stride())}; same storage: {x.t().storage() is x.storage()}")


def maths() -> None:
    print("\n== Maths on all cores")
    t7.manualSeed(1)
    x = t7.randn(2000, 2000).float()
    cores = t7.getnumthreads()
    for threads in sorted({1, cores}):
        t7.setnumthreads(threads)
        t7.tanh(x)  # The first call also starts the threads and fetches the memory.
        start = time.perf_counter()
        total = t7.tanh(x).sum()
        print(f"sum of tanh over 4 million floats = {total:.6f}  ({threads} of {cores} threads, {since(start)})")
    start = time.perf_counter()
    product = x[:500] @ x[:500].t()
    print(f"trace of a 500x2000 by 2000x500 product = {product.trace():.0f}  ({since(start)})")


def since(start: float) -> str:
    return f"{(time.perf_counter() - start) * 1000:.1f} ms"


def files() -> None:
    print("\n== Save and reload")
    weight = t7.randn(4, 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint.t7")
        t7.save(path, {"epoch": 3, "encoder": weight, "decoder": weight.t()})
        loaded = t7.load(path)
    print(loaded)
    print(f"same values: {loaded.encoder.equal(weight)}")
    print(f"still tied: {loaded.encoder.storage() is loaded.decoder.storage()}")
    summarise(loaded)


def summarise(value: object) -> None:
    tensors = t7.named_tensors(value)
    rows = [("tensor", "size", "mean", "std", "norm")]
    for name, tensor in tensors.items():
        label = name if name.isprintable() else ascii(name)
        if tensor.dim():
            x = tensor.double()
            size = "x".join(map(str, x.shape))
            rows.append((label, size, f"{x.mean():.6g}", f"{x.std():.6g}", f"{x.norm():.6g}"))
        else:
            rows.append((label, "empty", "-", "-", "-"))
    width = min(60, max(len(row[0]) for row in rows))
    for label, size, mean, std, norm in rows:
        print(f"{label:<{width}} {size:>16} {mean:>13} {std:>13} {norm:>13}")
    print(f"tensors: {len(tensors)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="a .t7 file to summarise")
    path = parser.parse_args().file
    if path is None:
        views()
        maths()
        files()
        return
    try:
        summarise(t7.load(path))
    except (OSError, ValueError, MemoryError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
