"""Factorisations and solvers, by their defining identities and against LAPACK through SciPy."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import torch7rs as t7
from support.forms import check_forms, memory_of
from support.operands import FLOATS, holding, lay_out, sample, values
from torch7rs.strategies import WRITABLE_LAYOUTS

TYPES = st.sampled_from(FLOATS)
ORDERS = st.integers(1, 9) | st.sampled_from([16, 17, 33, 70, 131])
TRIANGLES = st.sampled_from("UL")


def general(dtype, rows, columns):
    return sample(dtype, (rows, columns), "real", seed=rows * 1000 + columns)


def well_conditioned(dtype, order):
    """With its heavy entries off the diagonal, so that a solver must pivot."""
    return np.roll(general(dtype, order, order) + np.eye(order, dtype=dtype) * (2 * order**0.5), 1, 0)


def positive_definite(dtype, order):
    a = general(dtype, order, order)
    return a @ a.T / order + np.eye(order, dtype=dtype)


def triangle(a, side):
    return np.triu(a) if side == "U" else np.tril(a)


def with_junk_opposite(a, side):
    return np.where(triangle(np.ones_like(a), side), a, 55)


def tolerance(a):
    return 20 * np.finfo(a.dtype).eps * max(a.shape) * max(1, np.abs(a).max())


def assert_near(got, expected):
    __tracebackhide__ = True
    got = np.asarray(got)
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= tolerance(expected.astype(got.dtype))


def assert_orthonormal(columns):
    assert_near(columns.T @ columns, np.eye(columns.shape[1]))


def call(data, name, *arguments):
    """The results as arrays, for arrays in any layout, which must come through unchanged."""
    given = [data.draw(holding(a)) if isinstance(a, np.ndarray) else a for a in arguments]
    inputs = [x for x in given if isinstance(x, t7.Tensor)]
    before = list(map(memory_of, inputs))
    results = getattr(t7, name)(*given)
    assert list(map(memory_of, inputs)) == before
    return tuple(map(values, results)) if isinstance(results, tuple) else values(results)


@given(dtype=TYPES, order=ORDERS, columns=ORDERS, data=st.data())
def test_gesv_and_inverse(dtype, order, columns, data):
    a, b = well_conditioned(dtype, order), general(dtype, order, columns)
    x, y, forms = (
        data.draw(holding(a)),
        data.draw(holding(b)),
        {"method": None, "receiver": False, "atol": tolerance(a)},
    )
    check_forms(data, "gesv", [y, x], (np.linalg.solve(a, b), scipy.linalg.lu_factor(a)[0]), **forms)
    check_forms(data, "inverse", [x], np.linalg.inv(a), **forms)


@given(TYPES, ORDERS, TRIANGLES, st.sampled_from("NT"), st.sampled_from("NU"), st.data())
def test_trtrs(dtype, order, side, transposed, diagonal, data):
    a, b = general(dtype, order, order) / order + 2 * np.eye(order, dtype=dtype), general(dtype, order, 3)
    expected = scipy.linalg.solve_triangular(a, b, transposed, side == "L", diagonal == "U")
    assert_near(call(data, "trtrs", b, a, side, transposed, diagonal)[0], expected)


@given(dtype=TYPES, order=ORDERS, extra=st.integers(0, 20), tall=st.booleans(), data=st.data())
def test_gels_gives_least_squares_or_least_norm(dtype, order, extra, tall, data):
    a = np.vstack([well_conditioned(dtype, order), general(dtype, extra, order)])
    a = a if tall else a.T
    b = general(dtype, len(a), 2)
    assert_near(call(data, "gels", b, a)[0], np.linalg.lstsq(a, b, rcond=None)[0])


@given(dtype=TYPES, order=ORDERS, side=TRIANGLES, data=st.data())
def test_cholesky(dtype, order, side, data):
    a, b = positive_definite(dtype, order), general(dtype, order, 3)
    factor = call(data, "potrf", with_junk_opposite(a, side), side)
    assert_near(factor, scipy.linalg.cholesky(a, side == "L"))
    assert_near(call(data, "potrs", b, factor, side), np.linalg.solve(a, b))
    assert_near(call(data, "potri", factor, side), np.linalg.inv(a))


@given(dtype=TYPES, order=ORDERS, side=TRIANGLES, data=st.data())
def test_pivoted_cholesky(dtype, order, side, data):
    a = positive_definite(dtype, order)
    factor, pivots = call(data, "pstrf", a, side)
    upper = factor if side == "U" else factor.T
    assert pivots.dtype == np.int32 and sorted(pivots) == list(range(order))
    assert not np.tril(upper, -1).any() and (np.diff(np.diag(upper)) <= tolerance(a)).all()
    assert_near(upper.T @ upper, a[np.ix_(pivots, pivots)])


@given(dtype=TYPES, order=ORDERS, side=TRIANGLES, data=st.data())
def test_symeig(dtype, order, side, data):
    a = general(dtype, order, order)
    a = a + a.T
    eigenvalues, vectors = call(data, "symeig", with_junk_opposite(a, side), "V", side)
    assert_near(eigenvalues, np.linalg.eigvalsh(a))
    assert_orthonormal(vectors)
    assert_near(vectors * eigenvalues @ vectors.T, a)
    assert_near(call(data, "symeig", a, "N")[0], eigenvalues)


@given(dtype=TYPES, order=ORDERS, data=st.data())
def test_eig(dtype, order, data):
    a = general(dtype, order, order)
    pairs, packed = call(data, "eig", a, "V")
    eigenvalues = pairs[:, 0] + 1j * pairs[:, 1]
    vectors = packed.astype(eigenvalues.dtype)
    for first in np.flatnonzero(pairs[:, 1] > 0):
        assert eigenvalues[first + 1] == eigenvalues[first].conjugate()
        vectors[:, first] += 1j * packed[:, first + 1]
        vectors[:, first + 1] = vectors[:, first].conjugate()
    assert np.abs(a @ vectors - vectors * eigenvalues).max() <= tolerance(a)
    assert_near(np.linalg.norm(vectors, axis=0), np.ones(order))
    assert np.abs(np.linalg.eigvals(a)[:, None] - eigenvalues).min(1).max() <= 10 * tolerance(a)


@given(dtype=TYPES, rows=ORDERS, columns=ORDERS, job=st.sampled_from("SA"), singular=st.booleans(), data=st.data())
def test_svd_and_qr(dtype, rows, columns, job, singular, data):
    a, rank = general(dtype, rows, columns), min(rows, columns)
    if singular:
        a[:, ::2] = 0
        a[-1] = a[0]
    u, s, v = call(data, "svd", a, job)
    assert (u.shape, v.shape) == (((rows, rank), (columns, rank)) if job == "S" else ((rows,) * 2, (columns,) * 2))
    assert_near(s, np.linalg.svd(a, compute_uv=False))
    assert_near(u[:, :rank] * s @ v[:, :rank].T, a)
    q, r = call(data, "qr", a)
    assert r.shape == (rank, columns) and not np.tril(r, -1).any()
    assert_near(q @ r, a)
    for basis in (u, v, q):
        assert_orthonormal(basis)


@given(TYPES, ORDERS, st.integers(0, 20), st.sampled_from("LR"), st.sampled_from("NT"), st.data())
def test_reflectors_are_lapack_s(dtype, columns, extra, side, transposed, data):
    a = np.vstack([well_conditioned(dtype, columns)[::-1], general(dtype, extra, columns)])
    (expected, expected_tau), _ = scipy.linalg.qr(a, mode="raw")
    reflectors, tau = call(data, "geqrf", a)
    assert_near(reflectors, expected)
    assert np.abs(tau - expected_tau).max() <= tolerance(a)
    q = scipy.linalg.qr(a)[0]
    assert_near(call(data, "orgqr", reflectors, tau), q[:, :columns])
    q, c = q.T if transposed == "T" else q, general(dtype, len(a), len(a))
    assert_near(call(data, "ormqr", reflectors, tau, c, side, transposed), q @ c if side == "L" else c @ q)


@pytest.mark.parametrize("threads", [1, 5])
def test_blocked_and_threaded_paths(threads):
    t7.setnumthreads(threads)
    a, b = positive_definite("float64", 400), general("float64", 400, 300)
    x, y = lay_out(a), lay_out(b)
    assert_near(a @ values(t7.gesv(y, x)[0]), b)
    assert_near(t7.potrf(x, "L"), np.linalg.cholesky(a))
    assert_near(np.matmul(*map(values, t7.qr(y))), b)
    eigenvalues, vectors = map(values, t7.symeig(x, "V"))
    assert_near(vectors * eigenvalues @ vectors.T, a)
    u, s, v = map(values, t7.svd(y))
    assert_near(u * s @ v.T, b)


@pytest.mark.parametrize("columns", [1, 9, 95, 101])
@pytest.mark.parametrize("side", "UL")
@pytest.mark.parametrize("transposed", "NT")
@pytest.mark.parametrize("diagonal", "NU")
def test_large_triangular_systems_on_two_threads(columns, side, transposed, diagonal):
    t7.setnumthreads(2)
    a, b = general("float64", 609, 609) / 609 + 2 * np.eye(609), general("float64", 609, columns)
    expected = scipy.linalg.solve_triangular(a, b, transposed, side == "L", diagonal == "U")
    assert_near(t7.trtrs(lay_out(b), lay_out(a), side, transposed, diagonal)[0], expected)


@pytest.mark.parametrize("side", "UL")
@pytest.mark.parametrize("columns", [1, 16, 17, 47])
def test_an_overflow_in_one_right_hand_side_reaches_no_other(side, columns):
    for order in range(1, 35):
        a, b = general("float64", order, order) / order + 2 * np.eye(order), general("float64", order, columns)
        x = t7.trtrs(lay_out(np.column_stack([np.full(order, 1e308), b])), lay_out(a / 1e3), side)[0]
        assert not np.isfinite(values(x[:, 0])).all()
        assert_near(x[:, 1:], scipy.linalg.solve_triangular(a / 1e3, b, lower=side == "L"))


@pytest.mark.parametrize("scale", [1e-150, 1e150, 0.0])
def test_extreme_scales(scale):
    a = positive_definite("float64", 20)
    x, spectrum = lay_out(a * scale), np.linalg.eigvalsh(a) * scale
    np.testing.assert_allclose(values(t7.symeig(x, "V")[0]), spectrum, rtol=1e-12)
    np.testing.assert_allclose(values(t7.svd(x)[1]), spectrum[::-1], rtol=1e-12)
    np.testing.assert_allclose(np.sort(values(t7.eig(x, "V")[0])[:, 0]), spectrum, rtol=1e-12)
    np.testing.assert_allclose(np.matmul(*map(values, t7.qr(x))), a * scale, atol=1e-12 * scale)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_subnormal_column_gives_an_orthogonal_reflector(dtype):
    a = positive_definite(dtype, 9)
    a[0, :] = a[:, 0] = np.arange(1, 10) * np.finfo(dtype).smallest_subnormal
    assert_orthonormal(values(t7.qr(lay_out(a))[0]))
    assert_orthonormal(values(t7.symeig(lay_out(a), "V")[1]))


def test_uncoupled_blocks_keep_their_own_accuracy():
    block = positive_definite("float64", 40)
    spectrum, x = np.linalg.eigvalsh(block), lay_out(scipy.linalg.block_diag(block, block * 1e-200))
    for job in "NV":
        np.testing.assert_allclose(values(t7.symeig(x, job)[0]), [*spectrum * 1e-200, *spectrum], rtol=1e-12)


@pytest.mark.parametrize("order", [2, 70])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["inverse", "potrf", "pstrf", "symeig", "eig", "svd", "qr", "gesv", "gels"])
def test_non_finite_input_is_refused(name, poison, order):
    a = positive_definite("float64", order)
    a[0, -1] = a[-1, 0] = poison
    right_side = [t7.ones(order, 1)] if name in ("gesv", "gels") else []
    with pytest.raises(t7.LinAlgError):
        getattr(t7, name)(*right_side, lay_out(a))


@pytest.mark.parametrize("order", [159, 160, 203, 417])
def test_lu_in_panels_pivots_as_lapack_does(order):
    a, b = (np.random.default_rng(order).standard_normal((order, columns)) for columns in (order, 70))
    solution, factors = t7.gesv(t7.from_numpy(b), t7.from_numpy(a))
    np.testing.assert_allclose(factors, scipy.linalg.lu_factor(a)[0], rtol=0, atol=1e-9)
    np.testing.assert_allclose(solution, np.linalg.solve(a, b), rtol=0, atol=1e-7)
    a[:, order // 2] = 0
    with pytest.raises(t7.LinAlgError, match="singular"):
        t7.inverse(t7.from_numpy(a))


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
@pytest.mark.parametrize("columns", [1, 33, 401])
def test_right_sides_go_through_every_panel(columns, layout):
    a, b = (np.random.default_rng(columns).standard_normal((193, width)) for width in (193, columns))
    solution, _ = t7.gesv(lay_out(b, layout), lay_out(a, layout))
    np.testing.assert_allclose(solution, np.linalg.solve(a, b), rtol=0, atol=1e-7)
    a[5, -1] = np.nan
    with pytest.raises(t7.LinAlgError, match="NaN"):
        t7.gesv(lay_out(b, layout), lay_out(a, layout))


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


def rotated(eigenvalues):
    q = np.linalg.qr(np.random.default_rng(0).normal(size=(len(eigenvalues),) * 2))[0]
    a = q * eigenvalues @ q.T
    return (a + a.T) / 2


CLUSTERED = {
    "identity": np.eye,
    "zeros": lambda n: np.zeros((n, n)),
    "rank one": lambda n: np.ones((n, n)),
    "Wilkinson": lambda n: tridiagonal(abs(np.arange(n) - n // 2.0), np.ones(n - 1)),
    "glued": lambda n: tridiagonal(abs(np.arange(n) % 21 - 10.0), np.where(np.arange(1, n) % 21, 1, 1e-9)),
    "second differences": lambda n: tridiagonal(np.full(n, 2.0), -np.ones(n - 1)),
    "three values": lambda n: rotated(np.arange(n) % 3 - 1.0),
    "graded": lambda n: rotated(np.logspace(0, -15, n)),
    "Hilbert": lambda n: 1 / (1 + np.add.outer(np.arange(n), np.arange(n))),
    "Clement": lambda n: tridiagonal(np.zeros(n), np.sqrt(np.arange(1.0, n) * np.arange(n - 1.0, 0, -1))),
    "nearly identity": lambda n: tridiagonal(np.ones(n), np.logspace(-5, -17, n - 1)),
    "uncoupled": lambda n: tridiagonal(np.cos(np.arange(n)), np.arange(1, n) % 30 % 29 * 0.1),
    "arrow": lambda n: np.diag(np.arange(n) / n) + (np.minimum.outer(np.arange(n), np.arange(n)) == 0),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", CLUSTERED)
def test_spectra_that_strain_divide_and_conquer(name, dtype):
    for order in (31, 32, 47, 48, 97, 200):
        a = CLUSTERED[name](order).astype(dtype)
        x, exact, identity = lay_out(a), a.astype(np.float64), np.eye(order)
        tolerance = 16 * order * np.finfo(dtype).eps
        error = tolerance * np.linalg.norm(exact, 2)
        eigenvalues, vectors = map(values, t7.symeig(x, "V"))
        u, s, v = map(values, t7.svd(x))
        for found in (eigenvalues, values(t7.symeig(x)[0])):
            np.testing.assert_allclose(found, np.linalg.eigvalsh(exact), rtol=0, atol=error)
        np.testing.assert_allclose(s, np.linalg.svd(exact, compute_uv=False), rtol=0, atol=error)
        for rebuilt in (vectors * eigenvalues @ vectors.T, u * s @ v.T):
            np.testing.assert_allclose(rebuilt, exact, rtol=0, atol=error)
        for basis in (vectors, u, v):
            np.testing.assert_allclose(basis.T @ basis, identity, rtol=0, atol=tolerance)


def assert_singular_triples(a):
    size, expected = min(a.shape), np.linalg.svd(a.astype(np.float64), compute_uv=False)
    tolerance = 16 * size * np.finfo(a.dtype).eps
    for extent in "SA":
        u, s, v = map(values, t7.svd(lay_out(a), extent))
        np.testing.assert_allclose(s, expected, rtol=0, atol=tolerance * expected[0])
        np.testing.assert_allclose(u[:, :size] * s @ v[:, :size].T, a, rtol=0, atol=tolerance * expected[0])
        for basis in (u, v):
            np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), rtol=0, atol=tolerance)
        assert s[-1] >= 0


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(60, 60), (150, 150), (230, 230), (170, 130), (330, 130), (130, 330), (70, 9)])
def test_svd_of_matrices_that_lack_full_rank(shape, dtype):
    rng, size = np.random.default_rng(0), min(shape)
    for rank in (1, 3, size // 4, size // 3, size // 2, size - 1):
        assert_singular_triples((rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("entries", [[0, 1], [1, -1], [1, 1e-7, 1e-15], [0, 1, 1e-20, 1e-38, 1e-160, 1e-310]])
def test_svd_of_bidiagonal_and_sparse_matrices_of_few_values(entries, dtype):
    rng = np.random.default_rng(0)
    for order in (32, 33, 63, 64, 65, 100):
        a = rng.choice(entries, (order, order)).astype(dtype)
        assert_singular_triples(np.triu(np.tril(a, 1)))
        assert_singular_triples(a * (rng.random(a.shape) < 2 / order))


def test_svd_keeps_the_small_values_of_a_diagonal():
    diagonal = np.logspace(0, -200, 50) * (-1) ** np.arange(50)
    np.testing.assert_allclose(values(t7.svd(lay_out(np.diag(diagonal)))[1]), abs(diagonal), rtol=1e-15)


@pytest.mark.parametrize("order", [32, 64, 65, 417])
def test_pivoted_cholesky_in_panels_has_lapacks_pivots_and_rank(order):
    a = positive_definite("float64", order)
    expected, pivots, *_ = scipy.linalg.lapack.dpstrf(a)
    factor, found = t7.pstrf(lay_out(a))
    assert found.tolist() == (pivots - 1).tolist()
    assert_near(factor, np.triu(expected))
    assert_near(t7.potri(t7.potrf(lay_out(a))), np.linalg.inv(a))
    thin = general("float64", order, order // 2 + 1)
    with pytest.raises(t7.LinAlgError, match=f"rank {order // 2 + 1} of {order}"):
        t7.pstrf(lay_out(thin @ thin.T))


@pytest.mark.parametrize("order", [24, 25, 97, 203, 417])
@pytest.mark.parametrize("side", "UL")
def test_cholesky_in_panels_names_the_first_minor_that_is_not_positive(order, side):
    a = positive_definite("float64", order)
    assert_near(t7.potrf(lay_out(a), side), scipy.linalg.cholesky(a, side == "L"))
    for nth in (order - 1, order // 2, 9, 0):
        a[nth, nth] = -1
        with pytest.raises(t7.LinAlgError, match=f"order {nth + 1} "):
            t7.potrf(lay_out(a), side)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", [161, 199, 288, 293, 1031])
def test_panels_of_every_remainder(order, dtype):
    """A panel is copied in strips as wide as a register, and the last strip overlaps the one before it."""
    a, b = positive_definite(dtype, order), general(dtype, order, 2)
    for side in "UL":
        factor = values(t7.potrf(lay_out(np.where(triangle(np.ones_like(a), side), a, np.nan)), side))
        assert_near(factor, scipy.linalg.cholesky(a, side == "L"))
        np.testing.assert_array_equal(factor, triangle(factor, side))
    a = well_conditioned(dtype, order)
    solution, factors = t7.gesv(lay_out(b), lay_out(a))
    assert_near(solution, np.linalg.solve(a, b))
    assert_near(factors, scipy.linalg.lu_factor(a)[0])
