"""Every kind of loop at every awkward length, on each instruction set, with the same bits on any number of threads."""

import itertools
import operator
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import torch7rs as t7
from support.operands import BLOCKS, EDGES, FLOATS, NUMERIC, PADDING, assert_same, lay_out, sample, values
from torch7rs.strategies import LAYOUTS

LEVELS = ["baseline", "avx2", "avx512"]


def total_type(array):
    return array.dtype if array.dtype.kind == "f" else np.int64


# name: the call and NumPy's, which agree exactly on small whole numbers.
LOOPS = {
    "add": (t7.add, np.add),
    "addcmul": (lambda x, y: t7.addcmul(x, 2, x, y), lambda a, b: a + 2 * a * b),
    "cmax": (t7.cmax, np.maximum),
    "compare": (t7.lt, np.less),
    "copy": (lambda x, y: x.clone(), lambda a, b: a),
    "to float": (lambda x, y: x.float(), lambda a, b: a.astype(np.float32)),
    "to int": (lambda x, y: x.int(), lambda a, b: a.astype(np.int32)),
    "sum": (lambda x, y: t7.DoubleTensor([x.sum()]), lambda a, b: np.array([a.sum(dtype=np.float64)])),
    "dot": (lambda x, y: t7.DoubleTensor([x.dot(y)]), lambda a, b: np.array([(a * b).sum(dtype=np.float64)])),
    "sum first": (lambda x, y: x.sum(0), lambda a, b: a.sum(0, total_type(a), keepdims=True)),
    "sum last": (lambda x, y: x.sum(-1), lambda a, b: a.sum(-1, total_type(a), keepdims=True)),
    "max first": (lambda x, y: x.max(0)[1], lambda a, b: a.argmax(0, keepdims=True)),
    "min last": (lambda x, y: x.min(-1)[1], lambda a, b: a.argmin(-1, keepdims=True)),
    "cumsum": (lambda x, y: x.cumsum(-1), lambda a, b: a.cumsum(-1, total_type(a))),
    "sort": (lambda x, y: x.sort()[1], lambda a, b: a.astype(np.int8).argsort(kind="stable")),
    "mask": (lambda x, y: x.maskedSelect(y.gt(0)), lambda a, b: a[b > 0]),
}
ROUNDING = {
    **{name: lambda x, y, name=name: getattr(t7, name)(x) for name in ["exp", "log", "sin", "tanh", "sigmoid"]},
    **{name: lambda x, y, name=name: getattr(x, name)() for name in ["mean", "std", "norm", "prod"]},
    "dist": t7.dist,
    "sum second": lambda x, y: x.sum(min(1, x.dim() - 1)),
    "std first": lambda x, y: x.std(0, True),
    "std last": lambda x, y: x.std(-1, True),
    "norm first": lambda x, y: x.norm(3, 0),
    "cumsum first": lambda x, y: x.cumsum(0),
    "histc": lambda x, y: x.histc(),
    "indexAdd": lambda x, y: x.clone().indexAdd(0, t7.LongTensor(len(x)).random(0, 1), y),
    "scatter": lambda x, y: x.clone().scatter(-1, t7.LongTensor(*x.shape).random(0, 1), y),
    "topk of ties": lambda x, y: (x * 9).floor().topk(3)[1],
    "median of ties": lambda x, y: (x * 9).floor().median()[1],
    "uniform": lambda x, y: x.clone().uniform(),
    "normal": lambda x, y: x.clone().normal(),
}
THREADED = {name: call for name, (call, _) in LOOPS.items()} | ROUNDING


@pytest.mark.parametrize("dtype", NUMERIC)
def test_loops_at_every_awkward_length(dtype):
    shapes = [(length,) for length in [*range(1, 70), *EDGES]] + BLOCKS
    # Narrow elements are shared out by their bytes.
    if (per_float := 4 // np.dtype(dtype).itemsize) > 1:
        shapes += [(length * per_float + step,) for length in (40_960, 100_000) for step in (-per_float, 1)]
    for number, shape in enumerate(shapes):
        layouts = LAYOUTS[number % len(LAYOUTS)], LAYOUTS[number // 2 % len(LAYOUTS)]
        for left, right in {("contiguous", "contiguous"), layouts}:
            x, y = lay_out(sample(dtype, shape, "whole"), left), lay_out(sample(dtype, shape, "whole", 1), right)
            a, b = values(x), values(y)
            for name, (call, reference) in LOOPS.items():
                try:
                    assert_same(call(x, y), reference(a, b))
                except AssertionError as error:
                    raise AssertionError(f"{name} of {shape}, {left} with {right}") from error


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((300_001,), "contiguous"),
        ((517, 523), "transposed"),
        ((517, 523), "contiguous"),
        ((2_001, 77), "contiguous"),
        ((37, 8_191), "contiguous"),
        ((31, 4_127), "contiguous"),
        ((70_001, 3), "offset"),
        ((3, 70_001), "unaligned"),
        ((701, 23, 10), "contiguous"),
    ],
)
def test_the_same_bits_on_any_number_of_threads(shape, layout, dtype):
    x, y = lay_out(sample(dtype, shape, "real"), layout), lay_out(sample(dtype, shape, "real", 1))

    def bits(threads):
        t7.setnumthreads(threads)
        assert t7.getnumthreads() == threads
        t7.manualSeed(0)
        return {name: np.asarray(call(x, y)).tobytes() for name, call in THREADED.items()}

    alone = bits(1)
    for threads in (2, 5):
        assert [name for name, result in bits(threads).items() if result != alone[name]] == []


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("offset", [0, 3])
def test_results_too_large_for_the_cache(dtype, offset):
    length = (32 << 20) // np.dtype(dtype).itemsize + 77
    a = np.resize(sample(dtype, (1009,), "count"), length + 1)
    x, padded = t7.from_numpy(a), t7.full((offset + length + 64,), PADDING, dtype=dtype)
    out = padded[offset : offset + length]
    assert_same(t7.add(out, x[1:], x[:-1]), a[1:] + a[:-1])
    assert_same(t7.mul(out, x[1:], 3), a[1:] * 3)
    assert_same(out.copy(x[:-1].long()), a[:-1])
    assert_same(out.add(x[1:]).addcmul(2, x[1:], x[1:]), a[:-1] + a[1:] + 2 * a[1:] * a[1:])
    assert_same(out.fill(5).mul(3), np.full(length, 15, dtype))
    assert_same(out.copy(x[1:].byte()), a[1:].astype(np.uint8).astype(dtype))
    assert set(padded[:offset].tolist() + padded[offset + length :].tolist()) == {PADDING}


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize(
    "shape",
    [
        (7, 5, 9),
        (5, 3, 17),
        (3, 11, 32),
        (33, 37, 41),
        (19, 2, 2047),
        (2, 3, 30_001),
        (37, 11, 257),
        (301, 7, 45),
        (9, 8, 131),
    ],
)
def test_an_operand_expanded_along_any_dimensions(shape, dtype):
    a = sample(dtype, shape, "count")
    for kept in itertools.product([False, True], repeat=3):
        b = sample(dtype, [size if keep else 1 for size, keep in zip(shape, kept, strict=True)], "count", 1)
        x, y = lay_out(a), lay_out(b).expand(shape)
        assert_same(t7.csub(x, y), a - b)
        assert_same(t7.csub(y, x), b - a)
        assert_same(t7.csub(lay_out(a, "transposed"), y), a - b)
        assert_same(t7.add(y, x), a + b)
        assert_same(x.csub(y), a - b)
        assert_same(x.cmul(y), (a - b) * b)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("shape", [(3, 255), (3, 256), (301, 257), (5, 40_001)])
def test_the_sum_of_an_expanded_row_and_column_in_any_shape(shape, dtype):
    a, b = sample(dtype, (shape[0], 1), "count"), sample(dtype, (1, shape[1]), "count", 1)
    column, row = lay_out(a).expand(shape), lay_out(b).expand(shape)
    assert_same(column + row, a + b)
    assert_same(row + column, a + b)
    assert_same(t7.add(lay_out((a + b).ravel()), row), (a + 2 * b).ravel())
    assert_same(t7.add(row, lay_out((a + b).ravel())), a + 2 * b)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_an_expanded_column_of_every_short_width(dtype):
    for shape in itertools.product([3, 1500], [*range(2, 42), 63, 64, 65, 255, 256, 257]):
        a, b = sample(dtype, shape, "count"), sample(dtype, (shape[0], 1), "count", 1)
        x, y = lay_out(a), lay_out(b).expand(shape)
        assert_same(t7.csub(x, y), a - b)
        assert_same(x.csub(y), a - b)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
@pytest.mark.parametrize("shape", [(3, 255), (3, 256), (301, 259), (2, 7, 30_001), (1, 70_001)])
def test_comparisons_with_an_expanded_column(shape, dtype):
    a, b = sample(dtype, shape, "count"), sample(dtype, (*shape[:-1], 1), "count", 1)
    x, y = lay_out(a), lay_out(b, "strided").expand(shape)
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        assert_same(getattr(x, name)(y), getattr(operator, name)(a, b).view(np.uint8))


def test_a_comparison_may_overwrite_its_expanded_column():
    a = sample("uint8", (301, 259), "count")
    x = lay_out(a)
    assert_same(t7.gt(x, x[:, 5:6].expandAs(x), out=x), (a > a[:, 5:6]).view(np.uint8))


@pytest.mark.parametrize("planes", [2, 3, 6])
def test_a_few_large_planes_are_reversed(planes):
    a = sample("float64", (planes, 131, 2051), "real")
    assert_same(lay_out(a).permute(2, 1, 0).contiguous(), a.T)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_a_transposed_copy_of_every_proportion(dtype):
    sides = [2, 3, 4, 5, 7, 8, 11, 15, 16, 17, 31, 32, 33, 64, 65, 129, 300]
    for rows, columns in [*itertools.product(sides, sides), (7, 30_001), (30_001, 7), (17, 9001), (9001, 17)]:
        a = sample(dtype, (rows, columns), "real")
        padded = t7.full((rows, columns + 1), PADDING, dtype=dtype)
        assert_same(lay_out(a, "transposed").contiguous(), a)
        assert_same(padded[:, :-1].copy(lay_out(a, "transposed")), a)
        assert set(padded[:, -1].tolist()) == {PADDING}
        assert_same(lay_out(a * 0, "transposed").copy(lay_out(a)), a)
        assert_same(lay_out(a, "transposed")[1:].contiguous(), a[1:])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(67, 3, 5, 65), (3, 33, 7, 97), (129, 2, 64, 3), (2, 257, 9, 32), (10, 777, 3, 2), (259, 2, 3, 2)]
)
def test_a_copy_between_any_orders_of_dimensions(shape, dtype):
    a = sample(dtype, shape, "real")
    for order in itertools.permutations(range(4)):
        assert_same(lay_out(a).permute(*order).contiguous(), a.transpose(order))
        assert_same(lay_out(a)[1:, :, ::2].permute(*order).contiguous(), a[1:, :, ::2].transpose(order))
        assert_same(lay_out(a * 0).permute(*order).copy(lay_out(a.transpose(order))), a.transpose(order))


@pytest.mark.parametrize(("dtype", "width"), [("uint8", 2), ("uint8", 4), ("uint8", 8), ("int16", 4), ("float32", 2)])
def test_short_rows_are_turned_as_wholes(dtype, width):
    for padding, skipped in [(0, 0), (width, width), (width, 1), (1, 0)]:
        x = lay_out(sample(dtype, (211, 131, width + padding), "whole"))[:, :, skipped : skipped + width].transpose(
            0, 1
        )
        for offset in (0, 1, width):
            out = type(x)(x.nElement() + offset)[offset:].view(x.shape)
            assert_same(out.copy(x), x.numpy())


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("shape", [(5, 7, 9), (33, 37, 41)])
def test_a_permuted_result_pairs_elements_by_position(shape, order):
    x, y = (lay_out(sample("float32", shape, "whole", seed)).permute(*order) for seed in (0, 1))
    a, b, c = values(x), values(y), sample("float32", x.shape, "whole", 2)
    row = lay_out(c[:1, :1]).expandAs(x)
    assert_same(x.mul(2).add(y).csub(lay_out(c)).add(row), a := 2 * a + b - c + c[:1, :1])
    assert_same(x.add(lay_out(c.ravel())).addcmul(y, y).abs(), np.abs(a + c + b * b))
    assert_same(t7.csub(x, y, lay_out(c[..., :1]).expandAs(x)), b - c[..., :1])
    assert_same(x.copy(y.double()).maskedFill(y.gt(0), 9), np.where(b > 0, 9, b))
    assert_same(t7.range(x, 1, c.size), np.arange(1, c.size + 1, dtype=np.float32).reshape(c.shape))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("shape", [(301, 7), (67, 131), (9, 301), (5, 2051), (3, 40_001)])
def test_rows_with_gaps_are_updated_where_they_lie(shape, dtype):
    whole, b = sample(dtype, (shape[0], shape[1] + 3), "count"), sample(dtype, shape, "count", 1)
    padded, y = lay_out(whole), lay_out(b)
    x, a = padded[:, 1:-2], whole[:, 1:-2]
    x.mul(2).add(y).csub(lay_out(b, "transposed")).add(x).addcmul(y, y).add(y[:, :1].expandAs(x)).add(padded[:, 3:])
    a[...] = 4 * a + b * b + b[:, :1]
    a += whole[:, 3:].copy()
    assert_same(padded, whole)
    t7.add(x, y, y[:1].expandAs(x))
    a[...] = b + b[:1]
    assert_same(padded, whole)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_short_rows_with_gaps_of_every_width(dtype):
    for rows, width in [*itertools.product([131], range(2, 70)), (9001, 5), (4099, 17), (1201, 100)]:
        whole, other = (sample(dtype, (rows, width + gap), "count", gap) for gap in (3, 7))
        padded, y, b = lay_out(whole), lay_out(other)[:, 7:], other[:, 7:]
        x, a = padded[:, 1:-2], whole[:, 1:-2]
        assert_same(x + y, a + b)
        assert_same(t7.addcmul(x, y, lay_out(b)), a + b * b)
        assert_same(t7.csub(x, y[:1].expandAs(x)), a - b[:1])
        assert_same(t7.csub(x, y[:, :1].expandAs(x)), a - b[:, :1])
        assert_same(t7.clamp(x, 1, 3) * 2, a.clip(1, 3) * 2)
        x.mul(3).add(y).clamp(2, 9).cmul(y[:, :1].expandAs(x)).maskedFill(y.eq(2), 7)
        a[...] = np.where(b == 2, 7, (a * 3 + b).clip(2, 9) * b[:, :1])
        assert_same(padded, whole)
        assert_same(y.clone(), b)
        assert_same(y[:, ::2].clone(), b[:, ::2])
        assert_same(x.copy(y), b)
        a[...] = 5
        x.fill(5)
        assert_same(padded, whole)


@pytest.mark.parametrize("width", [1023, 1024, 1025, 1087, 1088, 7613, 65_537])
def test_long_rows_are_copied_at_every_place_in_a_cache_line(width):
    whole = np.random.default_rng(0).integers(256, size=(65, width + 1 + width % 2), dtype=np.uint8)
    b, order = whole[:, :width], np.arange(65)[::-1]
    y, expected = lay_out(whole)[:, :width], np.full_like(whole, 7)
    padded, expected[:, 1 : width + 1] = lay_out(expected), b
    assert_same(y.clone(), b)
    assert_same(t7.cat(lay_out(b), lay_out(b[:, :5]), 1), np.hstack([b, b[:, :5]]))
    assert_same(lay_out(whole).index(0, lay_out(order)), whole[order])
    assert_same(lay_out(whole).indexCopy(0, lay_out(order), lay_out(whole)), whole[order])
    padded[:, 1 : width + 1] = y
    assert_same(padded, expected)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_gaps_that_fall_at_different_places_in_each_operand(dtype):
    shapes = [(151, 60, 7), (151, 7, 60), (1057, 60), (9060, 7), (151, 420), (30, 2114), (151, 2, 30, 7), (63_420,)]

    def gapped(shape, seed):
        return lay_out(sample(dtype, [side + 1 for side in shape], "count", seed))[(slice(1, None),) * len(shape)]

    for left, right in itertools.product(shapes, shapes):
        x, y = gapped(left, 0), gapped(right, 1)
        a, b = values(x), values(y).reshape(left)
        assert_same(t7.csub(x, y), a - b)
        assert_same(x.csub(y), a - b)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("shape", [(2, 1025), (3, 2048), (5, 6823), (37, 3079), (4, 1024), (3, 9, 2501)])
def test_a_wide_transposed_operand_is_taken_in_bands(shape, dtype):
    a, b = sample(dtype, shape, "count"), sample(dtype, shape, "count", 1)
    x, y = lay_out(a), lay_out(b.swapaxes(-1, -2)).transpose(-1, -2)
    assert_same(t7.csub(x, y), a - b)
    assert_same(y * 3, b * 3)
    assert_same(y.double(), b.astype(np.float64))
    assert_same(x.csub(y).addcmul(y, y), a - b + b * b)
    # The same memory, so a later band must not see what an earlier one wrote.
    turned = x.view(*shape[:-2], shape[-1], shape[-2]).transpose(-1, -2)
    expected = values(x) + values(turned)
    assert_same(x.add(turned), expected)


def test_more_tasks_than_are_listed_at_once():
    a = sample("float64", (9001, 2, 9), "whole")
    assert_same(lay_out(a).cumsum(1), a.cumsum(1))


def test_python_threads_share_the_pool_while_it_is_resized():
    x = lay_out(sample("float64", (600_001,), "real"))
    expected = t7.exp(x).sum()

    def work(number):
        t7.setnumthreads(1 + number % 4)
        return t7.exp(x).sum()

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(work, range(40))) == {expected}


@pytest.mark.parametrize("level", LEVELS[:-1])
def test_lower_instruction_set(level):
    """The level is fixed at import, so the tests that depend on it run again in a new process."""
    if t7.simd_level() not in LEVELS[LEVELS.index(level) + 1 :]:
        pytest.skip(f"this process already runs at {t7.simd_level()}")
    script = f"import sys, pytest, torch7rs; assert torch7rs.simd_level() == {level!r}; sys.exit(pytest.main())"
    chosen = "awkward_length or error_bound or large_and_thin or small_width or large_convolution or every_half"
    chosen += " or test_division or eig_in_windows or nothing_beside or too_large_for_the_cache or long_sum"
    names = ("execution", "accuracy", "products", "pointwise", "division", "eig")
    files = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    command = [sys.executable, "-c", script, "-q", "-p", "no:cacheprovider", "-k", chosen, *files]
    run = subprocess.run(command, env=os.environ | {"TORCH7RS_SIMD": level}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
