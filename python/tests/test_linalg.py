"""Linear algebra, beside NumPy's and SciPy's."""

import asyncio
from typing import Any

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal
from test_sweeps import FORMS

import clotilla
from clotilla import InputError, linalg

RANDOM = np.random.default_rng(1)


def poisson(size: int) -> Any:
    return scipy.sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(size, size))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shapes",
    [
        ((7,), (7,)),
        ((5, 7), (7,)),
        ((7,), (7, 3)),
        ((5, 7), (7, 3)),
        ((5, 1), (1, 3)),
        ((2, 0), (0, 3)),
        ((0, 2), (2,)),
        ((2, 3, 5, 7), (2, 3, 7, 4)),
        ((5, 7), (3, 7, 2)),
        ((3, 5, 7), (7, 2)),
    ],
)
def test_products_are_numpys(shapes: Any, dtype: Any) -> None:
    a, b = (RANDOM.integers(-9, 9, shape).astype(dtype) for shape in shapes)
    for found in [linalg.matmul(a, b), linalg.upload(a) @ b, a @ linalg.upload(b), linalg.upload(a) @ linalg.upload(b)]:
        assert_array_equal(found, a @ b, strict=np.ndim(a @ b) > 0)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_answer(form: str) -> None:
    a, x = np.array([[4.0, 1, 0], [2, 5, 1], [0, 3, 6]]), np.array([1.0, 2, 3])
    change = FORMS[form]
    assert_array_equal(linalg.matmul(change(a), change(a.T)), a @ a.T, strict=True)
    assert_allclose(linalg.solve(change(a), change(a @ x)), x, rtol=1e-14)
    assert_array_equal(linalg.upload(change(a)).download(), a, strict=True)


def test_resident_arrays_stay_as_they_were_uploaded() -> None:
    a, x = RANDOM.random((5, 3)), RANDOM.random(3)
    original, resident = a.copy(), linalg.upload(a)
    a[:] = 0
    resident.download()[:] = 0
    y = linalg.axpy(2, linalg.matmul(resident.T @ resident, x, keep=True), x, keep=True)
    assert (type(y), y.shape, y.dtype) == (linalg.Resident, (3,), np.float64)
    expected = 2 * original.T @ original @ x + x
    assert_allclose(y, expected)
    for order in (1, 2, np.inf):
        assert_allclose(linalg.norm(y, order), np.linalg.norm(expected, order))


def test_factors_solve_again_and_again() -> None:
    a, b = RANDOM.random((9, 9)) + 3 * np.eye(9), RANDOM.random((9, 2))
    for factors, matrix in [
        (linalg.lu(a), a),
        (linalg.lu(a).T, a.T),
        (linalg.cholesky(a @ a.T), a @ a.T),
        (linalg.triangular(a), np.triu(a)),
        (linalg.triangular(a, lower=True), np.tril(a)),
    ]:
        assert_allclose(factors.solve(b), np.linalg.solve(matrix, b))
        assert_allclose(factors.solve(b[:, 0], keep=True), np.linalg.solve(matrix, b[:, 0]))
    assert_allclose(asyncio.run(linalg.solve.submit(a, b)), np.linalg.solve(a, b))


@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array", "dia_array", "lil_array"])
def test_sparse_arrays_of_any_format(form: str) -> None:
    dense, x = RANDOM.integers(0, 9, (6, 4)) * (RANDOM.random((6, 4)) < 0.5), np.arange(4)
    resident = linalg.upload(getattr(scipy.sparse, form)(dense))
    assert_array_equal(resident @ x, dense @ x)
    assert_array_equal(resident.download().toarray(), dense)
    assert_array_equal(resident @ dense.T, dense @ dense.T)
    assert_array_equal(dense.T @ resident, dense.T @ dense)
    assert_array_equal(x @ resident.T, dense @ x)
    assert_array_equal(resident.T @ resident, dense.T @ dense)
    assert_array_equal((resident @ scipy.sparse.csr_array(dense.T)).toarray(), dense @ dense.T)


@pytest.mark.parametrize("solver", [linalg.cg, linalg.bicgstab, linalg.gmres])
def test_iterative_solvers(solver: Any) -> None:
    a, x = poisson(101), RANDOM.random(101)
    found = solver(linalg.upload(a), a @ x, rtol=1e-12, keep=True)
    assert (found.converged, found.relative_residual <= 1e-12) == (True, True)
    assert_allclose(found.x, x, atol=1e-10)
    assert solver(a, a @ x, x0=found.x).iterations == 0
    assert solver(a, a @ x, preconditioner="ilu0").iterations <= 2
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert not solver(a, a @ x, maxiter=2).converged


def test_a_preconditioner_is_built_once_for_solves_and_eigenpairs() -> None:
    a = poisson(60)
    built, exact = linalg.precondition(a, "ic0"), np.linalg.eigvalsh(a.toarray())
    assert linalg.cg(a, np.ones(60), preconditioner=built).iterations <= 2
    for found, expected in [
        (linalg.eigsh(a, 2, which="SA", preconditioner=built), exact[:2]),
        (linalg.eigsh(a, 2, which="LA"), exact[-2:]),
    ]:
        values, vectors = found
        assert_allclose(values, expected)
        assert_allclose(a @ vectors, vectors * values, atol=1e-6)


def test_stacks_are_numpys() -> None:
    a = RANDOM.random((2, 3, 4, 4)) + 2 * np.eye(4)
    for b in (RANDOM.random(shape) for shape in [(2, 3, 4, 2), (4, 2), (4,)]):
        assert_allclose(linalg.solve(a, b), np.linalg.solve(a, b), strict=True)
    for matrices in [a, a[0, 0], a[0, 0].T]:
        for given in [matrices, linalg.upload(matrices)]:
            assert_allclose(linalg.inv(given), np.linalg.inv(matrices), strict=True)
            assert_allclose(linalg.det(given), np.linalg.det(matrices), strict=True)
    a[1, 2] = 0
    assert linalg.det(a)[1, 2] == 0
    with pytest.raises(InputError, match="singular"):
        linalg.inv(a)


def test_decompositions_are_numpys() -> None:
    a, b = RANDOM.random((7, 4)), RANDOM.random((7, 2))
    q, r = linalg.qr(a)
    assert_allclose(q @ np.triu(r), a)
    for right in (b, b[:, 0]):
        x, norms, rank = linalg.lstsq(a, right)
        expected, squares, *_ = np.linalg.lstsq(a, right)
        assert_allclose(x, expected, strict=True)
        assert (norms**2, rank) == (pytest.approx(squares), 4)
    values, vectors = linalg.eigh(a.T @ a)
    assert_allclose(vectors * values @ vectors.T, a.T @ a)
    assert_allclose(linalg.eigvalsh(a.T @ a), np.linalg.eigvalsh(a.T @ a))
    assert_allclose(linalg.eigvals([[1, -2], [2, 1]]), [1 - 2j, 1 + 2j])
    u, s, vh = linalg.svd(a)
    assert_allclose(u * s @ vh, a)
    assert_allclose(linalg.svdvals(a), np.linalg.svdvals(a))
    for matrix in (a, scipy.sparse.csr_array(a)):
        top_u, top_s, top_vh = linalg.svds(matrix, 2)
        assert_allclose(top_u * top_s @ top_vh, u[:, :2] * s[:2] @ vh[:2], atol=1e-6)


def test_scipy_takes_a_resident_matrix_as_an_operator() -> None:
    a, b = poisson(31), np.ones(31)
    x, info = scipy.sparse.linalg.cg(linalg.upload(a), b, rtol=1e-10)
    assert info == 0
    assert_allclose(a @ x, b)


def test_mistakes_are_named() -> None:
    square, single = np.eye(2), linalg.upload(np.ones(2, np.float32))
    with clotilla.Scheduler(devices="host") as other:
        for attempt, message in [
            (lambda: linalg.matmul(square, np.ones(3)), r"\(2, 2\) and \(3,\) do not fit"),
            (lambda: linalg.matmul(square, 2), "b: expected an array"),
            (lambda: linalg.matmul(square * 1j, square), "a: expected real numbers, found complex128"),
            (lambda: linalg.matmul([[1, 2], [3]], square), "a: .*inhomogeneous"),
            (lambda: linalg.matmul(np.ones((2, 2, 2)), np.ones((3, 2, 2))), "a stack"),
            (lambda: linalg.upload(square) @ single, "all float32 or all float64"),
            (lambda: linalg.solve(np.ones((2, 2)), [1, 2]), "singular"),
            (lambda: linalg.lu(np.ones((2, 3))), "square"),
            (lambda: linalg.cholesky(-square), "positive definite"),
            (lambda: linalg.cg(square, [1, 2]), "expected a sparse matrix"),
            (lambda: linalg.cg(poisson(2) * np.nan, [1, 2]), "finite|NaN"),
            (lambda: linalg.cg(poisson(2), [1, 2], preconditioner="best"), "unknown preconditioner"),
            (lambda: linalg.norm(single, scheduler=other), "another scheduler"),
        ]:
            with pytest.raises(InputError, match=message):
                attempt()
