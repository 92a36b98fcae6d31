"""`eig` on matrices that are large, badly scaled or hard to converge on."""

import numpy as np
import pytest
import scipy.linalg
from scipy.optimize import linear_sum_assignment

import torch7rs as t7
from support.operands import FLOATS, lay_out, values


def eigenpairs(a):
    parts, stored = (values(result).astype(np.float64) for result in t7.eig(lay_out(a), "V"))
    vectors = stored.astype(complex)
    for first in np.flatnonzero(parts[:, 1] > 0):
        vectors[:, first] = stored[:, first] + 1j * stored[:, first + 1]
        vectors[:, first + 1] = vectors[:, first].conj()
    return parts @ [1, 1j], vectors


def eigenvalues_of(a):
    return values(t7.eig(lay_out(a))[0]) @ [1, 1j]


def assert_eigenpairs(a):
    eigenvalues, vectors = eigenpairs(a)
    tolerance = 64 * len(a) * np.finfo(a.dtype).eps
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, rtol=tolerance)
    np.testing.assert_allclose(a @ vectors, vectors * eigenvalues, rtol=0, atol=tolerance, equal_nan=False)


def assert_same_spectrum(found, expected, tolerance):
    gaps = abs(np.subtract.outer(found, expected))
    assert gaps[linear_sum_assignment(gaps)].max() <= tolerance


def orthogonal(rng, order):
    return np.linalg.qr(rng.normal(size=(order, order)))[0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", [14, 15, 16, 17, 18, 19, 31, 32, 34, 66, 67, 83, 150, 333])
def test_eig_in_windows_of_every_remainder(order, dtype):
    a = (np.random.default_rng(order).normal(size=(order, order)) / order**0.5).astype(dtype)
    assert_eigenpairs(a)
    assert_same_spectrum(eigenvalues_of(a), np.linalg.eigvals(a.astype(np.float64)), 64 * order * np.finfo(dtype).eps)
    np.testing.assert_array_equal(eigenvalues_of(a), eigenpairs(a)[0])


def test_eigenvalues_keep_their_bits_and_order_on_any_number_of_threads():
    a, found = np.random.default_rng(0).normal(size=(333, 333)), []
    for threads in (1, 2, 3):
        t7.setnumthreads(threads)
        found.append(eigenvalues_of(a).tolist())
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", [8, 24, 36, 126])
def test_eigenvectors_of_a_much_repeated_eigenvalue(order, dtype):
    shift = np.eye(order, k=1)
    turns = np.kron(np.eye(order // 2), [[0, 1], [-1, 0]]) + np.eye(order, k=2)
    for a in (np.ones((order, order)), shift, shift + np.eye(order), turns):
        assert_eigenpairs(a.astype(dtype))


def test_eig_ends_on_sparse_graphs():
    rng = np.random.default_rng(0)
    for _ in range(400):
        order = rng.integers(4, 160)
        assert_eigenpairs((rng.random((order, order)) < 1.5 / order).astype(np.float64))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", [3, 4, 8, 21, 64])
def test_eig_breaks_the_cycles_of_plain_shifts(order, dtype):
    cycle = np.roll(np.eye(order, dtype=dtype), 1, 0)
    roots = np.exp(2j * np.pi * np.arange(order) / order)
    assert_same_spectrum(eigenvalues_of(cycle), roots, 8 * order * np.finfo(dtype).eps)
    swaps, links = np.kron(np.eye(order), [[0, 1], [1, 0]]), np.diag(np.arange(2 * order - 1) % 2, -1)
    for weight in 10.0 ** -np.arange(1, 16, 2):
        assert_eigenpairs((swaps + weight * (links - links.T)).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_eig_of_entries_of_every_magnitude(dtype):
    rng = np.random.default_rng(0)
    for order in rng.integers(2, 40, 200):
        a = rng.choice([0, 1, 1e-7, 1e-20, 1e-38, 1e-160, 1e-310], (order, order))
        assert_eigenpairs((a * (rng.random(a.shape) < 3 / order)).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_eigenvalues_do_not_depend_on_the_units_of_the_coordinates(dtype):
    rng = np.random.default_rng(0)
    a, units = rng.normal(size=(20, 20)), 10 ** rng.uniform(-6, 6, 20)
    scaled, tolerance = (a * units / units[:, None]).astype(dtype), 1000 * np.finfo(dtype).eps
    eigenvalues, vectors = eigenpairs(scaled)
    assert_same_spectrum(eigenvalues, np.linalg.eigvals(a), tolerance)
    vectors = vectors * units[:, None] / np.linalg.norm(vectors * units[:, None], axis=0)
    np.testing.assert_allclose(a @ vectors, vectors * eigenvalues, rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
def test_eigenvectors_stay_right_where_scaling_would_spoil_them(dtype):
    for order in (5, 20, 60):
        for corner in 10.0 ** -np.arange(4, 36, 4):
            assert_eigenpairs((np.eye(order, k=1) + corner * np.eye(order, k=1 - order)).astype(dtype))
        assert_eigenpairs(np.triu(np.random.default_rng(order).normal(size=(order, order)), -1).astype(dtype))


def test_asking_for_vectors_changes_no_eigenvalue_of_a_badly_scaled_matrix():
    a = np.zeros((5, 5), np.float32)
    a[[0, 0, 1, 2, 3, 3, 4], [1, 2, 4, 2, 1, 4, 3]] = 1e5, -1e6, -1e5, 1e3, -1e-8, 1e7, 1e-4
    assert_same_spectrum(eigenpairs(a)[0], [0, 0, 1000**0.5, -(1000**0.5), 1000], 1e-3)
    rng = np.random.default_rng(0)
    for order in rng.integers(3, 9, 500):
        a = 10.0 ** rng.integers(-17, 17, (order, order)) * rng.integers(-1, 2, (order, order))
        np.testing.assert_array_equal(eigenpairs(a)[0], eigenvalues_of(a))


def test_eigenvalues_lie_in_memory_as_complex_numbers():
    found = t7.eig(t7.tensor([[0.0, -1, 0], [1, 0, 0], [0, 0, 2]]))[0]
    assert found.numpy().view(complex).ravel().tolist() == [1j, -1j, 2]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_shuffled_triangle_has_exactly_its_diagonal_for_eigenvalues(dtype):
    rng = np.random.default_rng(0)
    a, shuffled = np.triu(rng.normal(size=(50, 50))).astype(dtype), rng.permutation(50)
    assert eigenvalues_of(a).tolist() == a.diagonal().tolist()
    assert_same_spectrum(eigenvalues_of(a[np.ix_(shuffled, shuffled)]), a.diagonal(), 0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_symmetric_matrix_of_low_rank_has_independent_eigenvectors(dtype):
    factor = orthogonal(np.random.default_rng(0), 60)[:, :5]
    for a in (factor @ factor.T, np.ones((60, 60)), scipy.linalg.block_diag(np.ones((9, 9)), np.eye(9))):
        assert np.linalg.cond(eigenpairs(a.astype(dtype))[1]) < 1000
