"""Each linear operator does what its dense matrices do."""

import numpy as np
import pytest
import scipy.linalg

import tensorbrook as tf

la = tf.linalg
rng = np.random.default_rng(6)


def draw(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def close(got, want):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, 1e-9, 1e-9)


def adjoint(x):
    return x.conj().mT


A, B, C, U, V, BATCH = draw(4, 4), draw(2, 2), draw(2, 2), draw(4, 2), draw(4, 2), draw(3, 4, 4)
P, Q = draw(4), draw(4)
full = la.LinearOperatorFullMatrix
CASES = {
    "full": (full(BATCH), BATCH),
    "diag": (la.LinearOperatorDiag(P), np.diag(P)),
    "identity": (la.LinearOperatorIdentity(4, [3], tf.complex128), np.tile(np.eye(4), (3, 1, 1))),
    "scaled": (la.LinearOperatorScaledIdentity(4, P[:3]), P[:3, None, None] * np.eye(4)),
    "triangle": (la.LinearOperatorLowerTriangular(BATCH), np.tril(BATCH)),
    "tridiag": (la.LinearOperatorTridiag(A, "matrix"), np.triu(np.tril(A, 1), -1)),
    "householder": (la.LinearOperatorHouseholder(P), np.eye(4) - 2 * np.outer(P, P.conj()) / np.vdot(P, P)),
    "permutation": (la.LinearOperatorPermutation([2, 0, 1, 3], tf.complex128), np.eye(4)[[2, 0, 1, 3]]),
    "adjoint": (full(A).H, adjoint(A)),
    "inverse": (full(A).inverse(), np.linalg.inv(A)),
    "composition": (full(A) @ full(BATCH), A @ BATCH),
    "update": (la.LinearOperatorLowRankUpdate(full(A), U, P[:2], V), A + U * P[:2] @ adjoint(V)),
    "block_diag": (la.LinearOperatorBlockDiag([full(B), full(C)]), scipy.linalg.block_diag(B, C)),
    "block_triangle": (
        la.LinearOperatorBlockLowerTriangular([[full(B)], [full(U[:2]), full(C)]]),
        np.block([[B, 0 * B], [U[:2], C]]),
    ),
    "kronecker": (la.LinearOperatorKronecker([full(B), full(C)]), np.kron(B, C)),
    "circulant": (la.LinearOperatorCirculant(np.fft.fft(P), tf.complex128), scipy.linalg.circulant(P)),
    "circulant_2d": (
        la.LinearOperatorCirculant2D(np.fft.fft2(np.outer(P[:2], Q[:2])), tf.complex128),
        np.kron(scipy.linalg.circulant(P[:2]), scipy.linalg.circulant(Q[:2])),
    ),
    "toeplitz": (la.LinearOperatorToeplitz(P, Q), scipy.linalg.toeplitz(P, Q)),
}


@pytest.mark.parametrize(("operator", "dense"), CASES.values(), ids=CASES)
def test_operator_agrees_with_its_matrices(operator, dense):
    x = draw(2, 1, 4, 2)
    assert operator.shape == dense.shape
    close(operator.to_dense(), dense)
    close(operator.matmul(x), dense @ x)
    close(tf.matmul(operator, x, adjoint_a=True), adjoint(dense) @ x)
    close(la.solve(operator, x), np.linalg.solve(dense, x))
    close(operator.solve(adjoint(x), adjoint=True, adjoint_arg=True), np.linalg.solve(adjoint(dense), x))
    close(la.inv(operator).to_dense(), np.linalg.inv(dense))
    close(la.det(operator), np.linalg.det(dense))
    close(operator.log_abs_determinant(), np.linalg.slogdet(dense)[1])
    close(la.diag_part(operator), dense.diagonal(0, -2, -1))
    close(operator.cond(), np.linalg.cond(dense))
    operator.assert_non_singular()


def test_blocks_may_be_given_as_a_list():
    first, second = CASES["block_diag"][0].matvec([P[:2], P[2:]])
    close(first, B @ P[:2])
    close(second, C @ P[2:])


def test_an_operator_follows_its_variable():
    scale = tf.Variable([1.0, 2.0])
    operator = la.LinearOperatorKronecker([la.LinearOperatorDiag(scale), la.LinearOperatorIdentity(2)])
    assert [v is scale for v in operator.trainable_variables] == [True]
    scale.assign([3.0, 4.0])
    with tf.GradientTape() as tape:
        trace = operator.trace()
    assert (float(trace), tape.gradient(trace, scale).numpy().tolist()) == (14, [2, 2])


def test_operators_cross_functions_as_tensors():
    squared = tf.function(lambda operator: operator @ operator)
    for diagonal in (P, Q):
        close(squared(la.LinearOperatorDiag(diagonal)).diag, diagonal**2)
    assert squared.experimental_get_tracing_count() == 1


def test_shapes_that_are_not_known_while_tracing():
    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.complex128)])
    def dense(x):
        size = tf.shape(x)[0]
        return la.LinearOperatorKronecker([full(x), la.LinearOperatorIdentity(size, dtype=x.dtype)]).to_dense()

    close(dense(B), np.kron(B, np.eye(2)))


def test_a_subclass_needs_only_a_shape_and_a_product():
    class Doubling(la.LinearOperator):
        def _shape(self):
            return tf.TensorShape([3, 3])

        def _matmul(self, x, adjoint=False, adjoint_arg=False):
            return 2 * x

    operator = Doubling(tf.float64, is_self_adjoint=True, is_positive_definite=True)
    close(operator.determinant(), 8)
    close(operator.cholesky().to_dense(), np.sqrt(2) * np.eye(3))
    close(la.experimental.conjugate_gradient(operator, np.float64([[2, 4, 6], [0, 0, 0]])).x, [[1, 2, 3], [0, 0, 0]])


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: la.LinearOperatorDiag([1.0], is_self_adjoint=False)),
        (ValueError, lambda: la.LinearOperatorIdentity(-1)),
        (ValueError, lambda: la.LinearOperatorPermutation([0, 0])),
        (ValueError, lambda: full(A) @ full(B)),
        (ValueError, lambda: full(A).cholesky()),
        (TypeError, lambda: full(A).matmul(tf.ones([4, 1]))),
        (NotImplementedError, lambda: full(U).determinant()),
        (NotImplementedError, lambda: la.LinearOperatorZeros(2).solve(tf.ones([2, 1]))),
        (tf.errors.InvalidArgumentError, lambda: la.LinearOperatorDiag([1.0, 0.0]).assert_non_singular()),
    ],
)
def test_misuse_is_refused(error, call):
    with pytest.raises(error):
        call()
