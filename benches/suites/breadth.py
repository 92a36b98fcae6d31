"""The rest of the tensor library, at one size: rarer functions, integer types, zeros in the data, and views."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from inputs import Input, doubles, floats, half_set_mask, indices, octets, positive_definite
from rows import Job, Row, Table, race

from . import operations as op
from .forms import TYPES
from .operations import IN_SEQUENCE
from .sweep import TURN

N, SIDE = 1_000_001, 1001
INTEGERS = {"Byte": "uint8", "Short": "int16", "Int": "int32", "Long": "int64"}
NUMPY_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}


def with_setup(jobs: dict[str, Job], setup: str = "", result: str = "_") -> dict[str, Job]:
    return {library: replace(job, setup=setup, result=result) for library, job in jobs.items()}


def functions() -> Iterator[Row]:
    for kind, draw in TYPES.items():
        x, sparse = {"x": draw(N, low=0.01)}, {"x": replace(draw(N), structure="half zero")}
        for name in ["asin", "acos", "atan", "sinh", "cosh", "tan", "log1p", "floor", "sign"]:
            jobs = race(f"t7.{name}(x)", f"np.{NUMPY_NAMES.get(name, name)}(x)", f"torch.{name}(x)")
            yield Row(f"function/{name} {kind}", jobs, x)
        atan2 = race("t7.atan2(x, y)", "np.arctan2(x, y)", "torch.atan2(x, y)")
        yield Row(f"function/atan2 {kind}", atan2, x | {"y": draw(N, low=-1)})
        for exponent in (3, 0.5, -1):
            yield Row(f"function/power {exponent} {kind}", op.everywhere(f"x ** {exponent}"), x)
        yield Row(f"zeros/power 1.75 {kind}", op.everywhere("x ** 1.75"), sparse)
        logs = with_setup(op.function("log"), "np.seterr(divide='ignore')", result="np.maximum(np.asarray(_), -99)")
        yield Row(f"zeros/log {kind}", logs, sparse)
        yield Row(f"divide/fmod {kind}", race("t7.fmod(x, 0.125)", "np.fmod(x, 0.125)", "x.fmod(0.125)"), x)


def integers() -> Iterator[Row]:
    for kind, dtype in INTEGERS.items():
        spec = Input((N,), dtype, 1, 100)
        x = {"x": spec}
        yield Row(f"divide/by a tensor {kind}", op.everywhere("x // y"), x | {"y": spec})
        yield Row(f"divide/by a number {kind}", op.everywhere("x // 7"), x)
        yield Row(f"divide/modulo {kind}", op.everywhere("x % 7"), x)
        yield Row(f"integer/multiply {kind}", op.everywhere("x * y"), x | {"y": spec})
        convert = race(f"x.{kind.lower()}()", f"x.astype(np.{dtype})", f"x.to(torch.{dtype})")
        yield Row(f"convert/Float to {kind}", convert, {"x": floats(N, high=100)})
    to_half = race("x.half()", "x.astype(np.float16)", "x.half()")
    yield Row("convert/Float to Half", to_half, {"x": floats(N)})
    yield Row("convert/Half to Float", op.TO_FLOAT, {"x": Input((N,), "float16")})


def matrices() -> Iterator[Row]:
    matrix, vector = floats(SIDE, SIDE), floats(SIDE)
    x, column = {"x": matrix}, {"c": floats(SIDE, 1, low=1, high=1)}
    in_place = race("x.cmul(c.expandAs(x))", "np.multiply(x, c, x)", "x.mul_(c)")
    yield Row("view/in place by a column", in_place, x | column)
    yield Row("view/column first", race("c.expandAs(x) + x", "c + x", "c + x"), x | column)
    compared = race("x.gt(c.expandAs(x))", "x > c", "x > c")
    yield Row("view/compare with a column", compared, x | {"c": floats(SIDE, 1)})
    for kind, draw in [("Byte", octets), ("Float", floats)]:
        yield Row(f"view/seven planes to pixels {kind}", op.TRANSPOSED_COPY, {"x": draw(7, N // 7)})
        yield Row(f"view/pixels to seven planes {kind}", op.TRANSPOSED_COPY, {"x": draw(N // 7, 7)})
    each_turned = race("x.transpose(1, 2).contiguous()", "x.swapaxes(1, 2).copy()", "x.transpose(1, 2).contiguous()")
    for height, width in [(3, 3), (2, 24), (8, 8)]:
        batch = floats(N // height // width, height, width)
        yield Row(f"view/each {height}x{width} transposed", each_turned, {"x": batch})
    yield Row("view/transposed in place", race("x.t().mul(1)", "np.multiply(x.T, 1, x.T)", "x.t().mul_(1)"), x)
    yield Row(
        "view/both transposed",
        race("x.t() + y.t()", "x.T + y.T", "x.t() + y.t()"),
        x | {"y": matrix},
        "only ours is contiguous",
    )
    yield Row("view/expanded middle", op.ADD_EXPANDED, {"x": floats(63, 65, 257), "y": floats(63, 1, 257)})
    for dim in (0, 1):
        yield Row(
            f"view/sum dim {dim} of some columns", op.everywhere(f"x[:, 1:].sum({dim})"), x, tolerance=IN_SEQUENCE
        )
        yield Row(f"build/cat dim {dim}", op.cat(dim), x | {"y": matrix})
    yield Row("build/outer product", race("t7.ger(u, v)", "np.outer(u, v)", "u.outer(v)"), {"u": vector, "v": vector})
    yield Row("build/triangle", race("t7.triu(x)", "np.triu(x)", "x.triu()"), x)
    yield Row("build/zeros", race(f"t7.zeros({N})", f"np.zeros({N})", f"torch.zeros({N}, dtype=torch.double)"))
    spaced = f"linspace(0, 1, {N}"
    yield Row("build/linspace", race(f"t7.{spaced})", f"np.{spaced})", f"torch.{spaced}, dtype=torch.double)"))
    tiled = race("x.repeatTensor(10, 10)", "np.tile(x, (10, 10))", "x.repeat(10, 10)")
    yield Row("build/repeat", tiled, {"x": floats(101, 101)})
    listed = race("t7.Tensor(x)", "np.array(x)", "torch.tensor(x, dtype=torch.double)")
    yield Row("build/from a list", with_setup(listed, "x = x.tolist()"), {"x": doubles(100_001)})
    points = floats(N // 3, 3)
    yield Row("build/cross", race("t7.cross(x, y)", "np.cross(x, y)", "x.cross(y, 1)"), {"x": points, "y": points})
    places, rows = {"i": indices(SIDE, SIDE, below=SIDE)}, {"i": indices(SIDE, below=SIDE)}
    yield Row("index/gather", race("x.gather(1, i)", "np.take_along_axis(x, i, 1)", "x.gather(1, i)"), x | places)
    short_rows = {"x": floats(N // 9, 9), "i": indices(9, below=9)}
    yield Row("index/columns of short rows", race("x.index(1, i)", "x.take(i, 1)", "x[:, i]"), short_rows)
    repeated = race("x.gather(1, i[None].expandAs(x))", None, "x.gather(1, i[None].expand_as(x))")
    yield Row("index/gather by an expanded index", repeated, short_rows)
    yield Row("index/scatter", race("x.scatter(1, i, y)", None, "x.scatter_(1, i, y)"), x | places | {"y": matrix})
    for dim in (0, 1):
        added = race(f"x.indexAdd({dim}, i, y)", None, f"x.index_add_({dim}, i, y)")
        yield Row(f"index/add dim {dim}", added, x | rows | {"y": matrix})
    filled = race("x.maskedFill(m, 2)", "np.putmask(x, m, 2) or x", "x.masked_fill_(m, 2)")
    yield Row("index/masked fill", filled, x | {"m": half_set_mask(SIDE, SIDE)})
    yield Row("reduce/median", race("x.median(1)[0]", "np.median(x, 1)", "x.median(1)[0]"), x)
    yield Row("reduce/norm 3", race("x.norm(3)", None, "x.norm(3)"), x, tolerance=IN_SEQUENCE)
    yield Row("reduce/std dim 0", race("x.std(0)", "x.std(0, ddof=1)", "x.std(0)"), x, tolerance=IN_SEQUENCE)
    drawn = race("t7.multinomial(x, 2, True)", None, "x.multinomial(2, True)")
    yield Row("build/multinomial", drawn, x, compare="moments", tolerance=0.1)
    yield Row("reduce/renorm", race("t7.renorm(x, 2, 0, 1)", None, "x.renorm(2, 0, 1)"), x, tolerance=IN_SEQUENCE)
    yield Row("reduce/any", with_setup(op.everywhere("m.any()"), result="int(_)"), {"m": half_set_mask(SIDE, SIDE)})
    yield Row("index/subscript", op.everywhere("x[i]"), {"x": floats(N), "i": indices(N, below=N)})
    added = race("t7.addr(x, u, v)", None, "x.addr(u, v)")
    yield Row("build/added outer product", added, x | {"u": vector, "v": vector})
    spectra = race("t7.stft(x, 256, window=w)", None, "torch.view_as_real(x.stft(256, window=w, return_complex=True))")
    yield Row("build/stft", spectra, {"x": floats(N // 4), "w": floats(256)}, "only ours is contiguous")


def algebra() -> Iterator[Row]:
    for kind, dtype in INTEGERS.items():
        square = Input((201, 201), dtype, 0, 9)
        yield op.product(f"integer/mm {kind}", square, square)
    for order in (33, 301, 1001):
        a, b = {"a": positive_definite(order)}, {"b": doubles(order, 3)}
        yield Row(f"inverse/{order}", race("t7.inverse(a)", "np.linalg.inv(a)", "a.inverse()"), a)
        yield Row(f"potri/{order}", race("t7.potri(a)", None, "a.cholesky_inverse(True)"), a)
        solved = race("t7.trtrs(b, a)[0]", None, "torch.linalg.solve_triangular(a, b, upper=True)")
        yield Row(f"trtrs/{order}", solved, a | b, "only ours also returns the triangle")
        values = race("t7.symeig(a)[0]", "np.linalg.eigvalsh(a)", "torch.linalg.eigvalsh(a)")
        yield Row(f"symeig, values/{order}", values, a)
        x = {"x": doubles(order, order)}
        for name, job, call in [("eig, values", "N", "eigvals(x)"), ("eig", "V", "eig(x)[0]")]:
            jobs = race(f"t7.eig(x, '{job}')[0][:, 0]", f"np.linalg.{call}.real", f"torch.linalg.{call}.real")
            yield Row(f"{name}/{order}", with_setup(jobs, result="np.sort(np.asarray(_))"), x)


ROWS = [*functions(), *integers(), *matrices(), *algebra()]
TABLES = [Table("Rarer functions, integer types and views", ROWS, turn=TURN)]
