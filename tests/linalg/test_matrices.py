"""The functions of `tf.linalg`, where the table of op examples doesn't reach: errors, ties and singular matrices."""

import numpy as np
import pytest
import scipy.linalg

import tensorbrook as tf

la = tf.linalg
rng = np.random.default_rng(5)
SINGULAR = np.float64([[1, 2], [2, 4]])


def gradient(function, x):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def close(got, want, tolerance=1e-10):
    np.testing.assert_allclose(got, want, tolerance, tolerance)


@pytest.mark.parametrize(
    "call",
    [
        lambda: la.inv(SINGULAR),
        lambda: la.solve(SINGULAR, SINGULAR),
        lambda: la.lu(SINGULAR),
        lambda: la.eigh([[np.nan]]),
        lambda: la.cholesky(tf.ones([2, 3])),
        lambda: la.solve(tf.eye(2), tf.ones([3, 1])),
        lambda: la.diag([1, 2], num_rows=3, num_cols=4),
        lambda: la.diag([1, 2], align="UP"),
        lambda: la.diag_part(tf.ones([2, 2]), k=2),
        lambda: la.set_diag(tf.ones([2, 2]), tf.ones([3])),
        lambda: la.tensor_diag_part(tf.ones([2, 3])),
        lambda: la.cross([1, 2], [3, 4]),
    ],
)
def test_bad_matrices_are_refused(call):
    with pytest.raises(tf.errors.InvalidArgumentError):
        call()


@pytest.mark.parametrize("order", [2, 70])
def test_cholesky_is_nan_for_just_the_matrix_that_has_none(order):
    bad, good = la.cholesky(np.stack([-np.eye(order), 4 * np.eye(order)])).numpy()
    assert np.isnan(bad[np.tril_indices(order)]).all()
    close(good, 2 * np.eye(order))


@pytest.mark.parametrize("function", [la.expm, la.sqrtm, la.pinv, lambda x: la.svd(x, compute_uv=False)])
def test_a_matrix_that_is_not_finite_spoils_only_its_own_result(function):
    bad, good = function(np.stack([np.full((2, 2), np.inf), np.eye(2)])).numpy()
    assert np.isnan(bad).all()
    close(good, function(np.eye(2)))


def test_the_determinant_of_a_singular_matrix_has_a_gradient():
    close(gradient(la.det, SINGULAR), [[4, -2], [-2, 1]])


def test_gradients_where_singular_values_repeat():
    weights = rng.normal(size=(3, 3))

    def polar(x):
        _, u, v = la.svd(x)
        return weights * tf.matmul(u, v, adjoint_b=True)

    close(gradient(polar, np.eye(3)), (weights - weights.T) / 2)
    close(gradient(lambda x: weights * la.pinv(x), np.eye(3)), -weights)
    close(gradient(lambda x: la.eigh(x)[0], np.eye(3)), np.eye(3))


def test_expm_scales_each_matrix_for_itself():
    x = rng.normal(size=(3, 4, 4)) * np.reshape([1e-9, 1, 30], (3, 1, 1))
    np.testing.assert_allclose(la.expm(x), scipy.linalg.expm(x), 1e-9)
    close(gradient(lambda x: 1e30 * la.expm(x), x[1]) / 1e30, gradient(la.expm, x[1]))


@pytest.mark.parametrize("batch", [(), (1, 1), (2,), (9,)])
@pytest.mark.parametrize("lower", [False, True])
def test_each_way_of_solving_triangles(batch, lower):
    a, b = rng.normal(size=(*batch, 3, 3)) + 4 * np.eye(3), rng.normal(size=(2, 1, 3, 2))
    close(la.triangular_solve(a, b, lower), np.linalg.solve(np.tril(a) if lower else np.triu(a), b))


@pytest.mark.parametrize("shape", [(4, 2), (2, 4)])
@pytest.mark.parametrize("fast", [False, True])
def test_least_squares(shape, fast):
    a, b = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    close(la.lstsq(a, b, fast=fast), np.linalg.pinv(a) @ b)


def test_functions_of_an_lu_factorisation():
    a, b = rng.normal(size=(2, 3, 3)), rng.normal(size=(3, 1))
    factors = la.lu(a)
    close(la.lu_reconstruct(*factors), a)
    close(la.lu_solve(*factors, b), np.linalg.solve(a, b))
    close(la.lu_matrix_inverse(*factors), np.linalg.inv(a))


def test_tridiagonal_formats():
    a, b = np.triu(np.tril(rng.normal(size=(4, 4)), 1), -1), rng.normal(size=(4, 2))
    close(la.tridiagonal_matmul(a, b, "matrix"), a @ b)
    close(la.tridiagonal_solve([a.diagonal(k) for k in (1, 0, -1)], b, "sequence"), np.linalg.solve(a, b))
    close(
        la.eigh_tridiagonal(a.diagonal(), a.diagonal(-1), select="i", select_range=(1, 2)), np.linalg.eigvalsh(a)[1:3]
    )
    assert np.isnan(la.tridiagonal_solve(SINGULAR, b[:2], "matrix")).all()
    assert np.isfinite(la.tridiagonal_solve(SINGULAR, b[:2], "matrix", perturb_singular=True)).all()


def test_norm_and_rank():
    x = rng.normal(size=(3, 2, 4))
    close(tf.norm(x, 2, (2, 0), keepdims=True), np.linalg.norm(x, 2, (2, 0), keepdims=True))
    assert la.matrix_rank([SINGULAR, np.eye(2), np.zeros((2, 2))]).numpy().tolist() == [1, 2, 0]


def test_empty_matrices():
    x = tf.zeros([2, 0, 0])
    assert la.det(x).numpy().tolist() == [1, 1]
    assert [f(x).shape for f in (la.inv, la.cholesky, la.expm, la.sqrtm, la.pinv)] == [x.shape] * 5


def test_large_matrices_take_another_way_to_the_same_results():
    a, b = (rng.normal(size=(2, 64, columns)) + 1j * rng.normal(size=(2, 64, columns)) for columns in (64, 2))
    close(la.inv(a, adjoint=True), np.linalg.inv(a.conj().mT))
    close(la.solve(a, b), np.linalg.solve(a, b))
    close(tf.matmul(*la.qr(a)), a)
    s, u, v = map(np.asarray, la.svd(a))
    close(u * s[:, None] @ v.conj().mT, a)
    e, v = map(np.asarray, la.eigh(hermitian := a + a.conj().mT))
    close(v * e[:, None] @ v.conj().mT, hermitian)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        la.inv(tf.ones([64, 64]))
