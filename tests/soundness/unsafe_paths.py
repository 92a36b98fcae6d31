"""Walks the engine's unsafe code, on operands that end exactly where their memory ends.

PYTHONMALLOC=malloc TORCH7RS_SIMD=avx2 valgrind python tests/soundness/unsafe_paths.py
"""

import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import torch7rs as t7
from torch7rs._engine import nn

random = np.random.default_rng(0)


def layouts(rows, columns, dtype):
    """Tensors over NumPy's memory, which has none of the slack that our allocator leaves."""

    def values(*shape):
        return random.integers(0, 4, shape).astype(dtype)

    yield t7.from_numpy(values(rows, columns))
    yield t7.from_dlpack(values(columns, rows).T)
    yield t7.from_numpy(values(rows, 2 * columns - 1)[:, ::2])
    yield t7.from_numpy(values(rows, 1)).expand(rows, columns)
    unaligned = np.zeros(rows * columns * np.dtype(dtype).itemsize + 1, np.uint8)[1:].view(dtype)
    unaligned[:] = values(rows * columns)
    yield t7.from_numpy(unaligned.reshape(columns, rows).T)


def check(tensor, expected):
    assert np.array_equal(np.asarray(tensor), expected)


def tiles_and_products():
    for dtype in ("u1", "i2", "f4", "f8"):
        for rows, columns in [(1, 1), (3, 7), (17, 33), (35, 67), (9, 300), (270, 260)]:
            for x in layouts(rows, columns, dtype):
                a = np.array(x)
                check(x + x, a + a)
                check(x.t().contiguous(), a.T)
                check(x.long(), a)
                check(x.sort(0)[0], np.sort(a, 0))
                check(x.max(1)[0], a.max(1, keepdims=True))
                check(x[:20] @ x[:40].t(), a[:20] @ a[:40].T)
                check(x[:1] @ x.t(), a[:1] @ a.T)
                check(x.t()[:1] @ x, a.T[:1] @ a)
                check(x.t()[:9] @ x[:, -19:], a.T[:9] @ a[:, -19:])
                check(x + x[:1], a + a[:1])
                check(x[:, -1:] + x, a[:, -1:] + a)
                if x.stride(1):
                    check(x.mul(2), a * 2)


def convolutions():
    for dtype in ("f4", "f8"):
        for planes, size, kernel, stride in [(1, 3, 3, 1), (7, 18, 3, 1), (13, 21, 5, 2), (8, 9, 1, 1), (4, 70, 2, 3)]:
            a = random.integers(0, 4, (2, 3, size, size)).astype(dtype)
            w = random.integers(0, 4, (planes, 3, kernel, kernel)).astype(dtype)
            x, weight, window = t7.from_numpy(a), t7.from_numpy(w), ([stride] * 2, [0, 0], [1, 1], 1)
            patches = sliding_window_view(a, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]
            y = nn.conv(x, weight, None, *window)
            check(y, np.einsum("nchwij,ocij->nohw", patches, w))
            check(t7.xcorr2(x[0], weight)[:, ::stride, ::stride], np.asarray(y[0]))
            check(
                nn.conv_weight_grad(x, y, [kernel] * 2, *window), np.einsum("nchwij,nohw->ocij", patches, np.asarray(y))
            )
            back = nn.conv_input_grad(y, weight, [size] * 2, *window)
            assert back.double().dot(x.double()) == y.double().dot(y.double())


def exports_outlive_their_tensors():
    for export in (np.asarray, np.from_dlpack, memoryview, t7.from_dlpack):
        x = t7.range(1, 50)
        shared = export(x[1::2])
        x.__dlpack__()
        x.storage().resize(1)
        del x
        check(shared, np.arange(2, 51, 2))
    check(t7.DoubleTensor(np.arange(9, dtype=">u2")[::-1]), np.arange(9)[::-1])


def mapped_files():
    with tempfile.TemporaryDirectory() as folder:
        path, x = Path(folder, "x.t7"), t7.range(1, 6000).view(60, 100)
        t7.save(path, ["odd", x])
        mapped = t7.load(path, mmap=True)[1]
        check(mapped.t() + 1, np.asarray(x).T + 1)
        shared = t7.FloatStorage(Path(folder, "shared"), True, 1024).fill(2)
        check(t7.FloatStorage(shared, 1000), [2] * 24)
        del mapped, shared


def main():
    tiles_and_products()
    convolutions()
    exports_outlive_their_tensors()
    mapped_files()
    print("done")


if __name__ == "__main__":
    main()
