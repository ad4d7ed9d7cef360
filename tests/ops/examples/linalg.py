"""Diagonals, solvers and decompositions. Most rows are complex, which leaves no conjugate of a gradient unchecked."""

import numpy as np
import scipy.linalg

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(51)
la = tf.linalg
LOOSE = 2e-4


def regular(*shape):
    return draw.complex(*shape) / 2 + 2 * np.eye(*shape[-2:], dtype=np.complex64)


def adjoint(x):
    return x.conj().mT


def row(name, function, *inputs, expect, **options):
    return Example(name, function, *inputs, expect=expect, tolerance=LOOSE, **options)


def eigh(x):
    e, v = la.eigh(x)
    return e, tf.abs(v), la.eigvalsh(x)


def eigh_expected(x):
    e, v = np.linalg.eigh(x)
    return e.astype(x.dtype), abs(v), e.astype(x.dtype)


def eig_expected(x):
    e, v = np.linalg.eig(x)
    order = abs(e).argsort()
    return e[order], abs(v[:, order])


def svd(x):
    s, u, v = la.svd(x)
    return s, tf.matmul(u, v, adjoint_b=True), tf.abs(u)


def svd_expected(x):
    u, s, vh = np.linalg.svd(x, full_matrices=False)
    return s, u @ vh, abs(u)


def lu_expected(x):
    places, lower, upper = scipy.linalg.lu(x, p_indices=True)
    return np.tril(lower, -1) + upper, places.argsort().astype(np.int32)


def from_bands(bands, highest):
    size = bands.shape[-1]
    return sum(np.eye(size, k=highest - at, dtype=bands.dtype) * band[:, None] for at, band in enumerate(bands))


def diagonals(x):
    band = la.diag_part(x, k=(-1, 2), padding_value=7)
    return band, la.diag(band, k=(-1, 2), num_cols=4), la.set_diag(x, -x[0, :2], k=-1)


def diagonals_expected(x):
    band = np.float32([[7, *x.diagonal(2)], x.diagonal(1), x.diagonal(), [*x.diagonal(-1), 7]])
    replaced = x.copy()
    replaced[[1, 2], [0, 1]] = -x[0, :2]
    return band, np.triu(np.tril(x, 2), -1), replaced


EXAMPLES = [
    row("diagonals", diagonals, draw.normal(3, 4), expect=diagonals_expected),
    row("cross", la.cross, draw.normal(2, 3), draw.normal(2, 3), expect=np.cross),
    row(
        "inverses",
        lambda a, b: (la.inv(a, adjoint=True), la.solve(a, b), la.det(a), *la.slogdet(a)),
        regular(2, 3, 3),
        draw.complex(2, 3, 2),
        expect=lambda a, b: (
            np.linalg.inv(adjoint(a)),
            np.linalg.solve(a, b),
            np.linalg.det(a),
            *np.complex64(np.linalg.slogdet(a)),
        ),
    ),
    row("pinv", la.pinv, draw.complex(4, 2), expect=np.linalg.pinv),
    row(
        "cholesky_solve",
        lambda a, b: la.cholesky_solve(la.cholesky(tf.matmul(a, a, adjoint_b=True)), b),
        regular(3, 3),
        draw.complex(2, 3, 2),
        expect=lambda a, b: np.linalg.solve(a @ adjoint(a), b),
    ),
    row("qr", la.qr, regular(2, 3), expect=np.linalg.qr),
    row("lu", la.lu, draw.complex(3, 3), expect=lu_expected),
    row("eigh", eigh, draw.complex(3, 3), expect=eigh_expected),
    row("eig", lambda x: (la.eigvals(x), tf.abs(la.eig(x)[1])), draw.complex(3, 3), expect=eig_expected),
    row("svd", svd, draw.complex(3, 2), expect=svd_expected),
    row(
        "functions",
        lambda x: (la.expm(x), la.logm(x), la.sqrtm(x)),
        regular(2, 2),
        expect=lambda x: [
            np.complex64(f(np.complex128(x))) for f in (scipy.linalg.expm, scipy.linalg.logm, scipy.linalg.sqrtm)
        ],
    ),
    row(
        "banded",
        lambda a, b: (la.tridiagonal_solve(a, b), la.banded_triangular_solve(a[1:], b, adjoint=True)),
        draw.complex(3, 4) + np.complex64([[0], [3], [0]]),
        draw.complex(4, 2),
        expect=lambda a, b: (np.linalg.solve(from_bands(a, 1), b), np.linalg.solve(adjoint(from_bands(a[1:], 0)), b)),
    ),
]
