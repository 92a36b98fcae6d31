"""The headline table: one row for each kind of work that a tensor library does."""

from __future__ import annotations

from harness.inputs import doubles, floats, half_set_mask, indices, octets, positive_definite
from harness.rows import Row, Table, race

from . import operations as op

M = 1 << 20
SQUARE = floats(2048, 2048)
WINDOWS = "np.lib.stride_tricks.sliding_window_view"

CALLS = [
    Row("call/x + y", op.everywhere("x + y"), {"x": doubles(4), "y": doubles(4)}),
    op.add_into_result("call/add into result", doubles(4)),
    Row("call/sum", op.SUM, {"x": doubles(4)}),
    Row("call/element", op.everywhere("x[1, 2]"), {"x": doubles(4, 4)}),
    Row("call/slice", op.everywhere("x[1:3]"), {"x": doubles(4, 4)}),
    Row("call/small mm", op.everywhere("x @ y"), {"x": doubles(4, 4), "y": doubles(4, 4)}),
]

POINTWISE = [
    op.add_into_result("pointwise/add, in cache", floats(65536)),
    op.add_into_result("pointwise/add into result", floats(16 * M)),
    Row("pointwise/add, new result", op.ADD, {"x": floats(16 * M), "y": floats(16 * M)}),
    Row(
        "pointwise/addcmul",
        race("t7.addcmul(x, 0.5, x, y)", "x + 0.5 * x * y", "torch.addcmul(x, x, y, value=0.5)"),
        {"x": doubles(4 * M), "y": doubles(4 * M)},
    ),
    Row("pointwise/add transposed", op.ADD_TRANSPOSED, {"x": SQUARE, "y": SQUARE}),
    Row("pointwise/add expanded row", op.ADD_EXPANDED, {"x": SQUARE, "y": floats(1, 2048)}),
    Row("pointwise/transposed copy", op.TRANSPOSED_COPY, {"x": SQUARE}),
    Row("pointwise/byte to float", op.TO_FLOAT, {"x": octets(16 * M)}),
    Row("pointwise/compare", op.COMPARE, {"x": floats(16 * M)}),
]

FUNCTIONS = [
    *(
        Row(f"function/{name} {kind}", op.function(name), {"x": draw(M, low=0 if name == "log" else -3, high=3)})
        for kind, draw in [("Float", floats), ("Double", doubles)]
        for name in ["exp", "log", "tanh", "sin"]
    ),
    Row(
        "function/sigmoid Float",
        race("t7.sigmoid(x)", "1 / (1 + np.exp(-x))", "torch.sigmoid(x)"),
        {"x": floats(M, low=-3, high=3)},
    ),
    Row("function/pow Float", race("t7.pow(x, 1.7)", "x ** 1.7", "x ** 1.7"), {"x": floats(M, high=3)}),
]

REDUCTIONS = [
    Row("reduce/sum", op.SUM, {"x": floats(16 * M)}),
    Row("reduce/sum dim 0", op.everywhere("x.sum(0)"), {"x": SQUARE}),
    Row("reduce/sum dim 1", op.everywhere("x.sum(1)"), {"x": SQUARE}),
    Row("reduce/max with index", op.max_with_index(1), {"x": SQUARE}),
    Row("reduce/std", race("x.std()", "x.std(ddof=1)", "x.std()"), {"x": doubles(4 * M)}),
    Row("reduce/dot", op.everywhere("x.dot(y)"), {"x": doubles(4 * M), "y": doubles(4 * M)}),
    Row("reduce/cumsum", op.cumsum(1), {"x": doubles(2048, 2048)}),
]

ORDER = [
    Row("order/sort with index", op.sort_with_index(), {"x": floats(M)}, "stable"),
    Row("order/sort rows", op.sort_with_index(), {"x": floats(1024, 1024)}, "stable"),
    Row(
        "order/topk rows",
        race("t7.topk(x, 10, 1, True, True)[0]", pytorch="x.topk(10, 1)[0]"),
        {"x": floats(1024, 2048)},
        expected="np.sort(x)[:, :-11:-1]",
    ),
    Row("order/index rows", op.INDEX, {"x": floats(50000, 64), "i": indices(50000, below=50000)}),
    Row("order/masked select", op.MASKED_SELECT, {"x": floats(4 * M), "m": half_set_mask(4 * M)}),
]

PRODUCTS = [
    op.product("product/mm Float", floats(1024, 1024), floats(1024, 1024)),
    op.product("product/mm Double", doubles(1024, 1024), doubles(1024, 1024)),
    op.product("product/mm medium", floats(128, 128), floats(128, 128)),
    Row("product/mv", race("t7.mv(x, y)", "x @ y", "torch.mv(x, y)"), {"x": SQUARE, "y": floats(2048)}),
    Row(
        "product/bmm",
        race("t7.bmm(x, y)", "x @ y", "torch.bmm(x, y)"),
        {"x": floats(256, 32, 32), "y": floats(256, 32, 32)},
    ),
    Row(
        "product/xcorr2 5x5",
        race("t7.xcorr2(x, k)", pytorch="torch.conv2d(x[None, None], k[None, None])"),
        {"x": floats(1024, 1024), "k": floats(5, 5)},
        expected=f"np.einsum('ijkl,kl', {WINDOWS}(x, k.shape), k)",
    ),
    Row(
        "product/xcorr2 64 planes",
        race("t7.xcorr2(x, k)", pytorch="torch.conv2d(x[None], k)"),
        {"x": floats(64, 58, 58), "k": floats(64, 64, 3, 3)},
        expected=f"np.tensordot(k, {WINDOWS}(x, (3, 3), (1, 2)), ([1, 2, 3], [0, 3, 4]))",
    ),
]

LINEAR_ALGEBRA = [
    Row(
        "linalg/gesv",
        race("t7.gesv(b, a)[0]", "np.linalg.solve(a, b)", "torch.linalg.solve(a, b)"),
        {"a": positive_definite(1024), "b": doubles(1024, 8)},
    ),
    Row(
        "linalg/potrf",
        race("t7.potrf(a, 'L')", "np.linalg.cholesky(a)", "torch.linalg.cholesky(a)"),
        {"a": positive_definite(1024)},
    ),
    Row(
        "linalg/qr",
        race("t7.qr(a)[1]", "np.linalg.qr(a)[1]", "torch.linalg.qr(a)[1]"),
        {"a": positive_definite(512)},
        compare="magnitudes",
    ),
    Row(
        "linalg/symeig",
        race("t7.symeig(a, 'V')[0]", "np.linalg.eigh(a)[0]", "torch.linalg.eigh(a)[0]"),
        {"a": positive_definite(512)},
    ),
    Row("linalg/svd", race("t7.svd(x)[1]", "np.linalg.svd(x)[1]", "torch.linalg.svd(x)[1]"), {"x": doubles(512, 512)}),
]

RANDOM = [
    op.random_fill("random/uniform", "uniform", floats(4 * M)),
    op.random_fill("random/normal", "normal", doubles(4 * M)),
]

ROWS = [*CALLS, *POINTWISE, *FUNCTIONS, *REDUCTIONS, *ORDER, *PRODUCTS, *LINEAR_ALGEBRA, *RANDOM]
TABLES = [Table("Tensors", ROWS)]
