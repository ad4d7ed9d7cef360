"""`tf.linalg`: linear algebra."""

from typing import TYPE_CHECKING

from tensorbrook.lib.arrays import band_part as band_part
from tensorbrook.lib.creation import eye as eye
from tensorbrook.lib.einsum import einsum as einsum
from tensorbrook.lib.einsum import tensordot as tensordot
from tensorbrook.lib.math.norms import global_norm as global_norm
from tensorbrook.lib.math.norms import l2_normalize as l2_normalize
from tensorbrook.lib.math.norms import norm as norm
from tensorbrook.lib.products import adjoint as adjoint
from tensorbrook.lib.products import matmul as matmul
from tensorbrook.lib.products import matrix_transpose as matrix_transpose
from tensorbrook.lib.products import matvec as matvec

if TYPE_CHECKING:
    from tensorbrook.api.linalg import experimental as experimental
    from tensorbrook.lib.linalg.banded import banded_triangular_solve as banded_triangular_solve
    from tensorbrook.lib.linalg.banded import tridiagonal_matmul as tridiagonal_matmul
    from tensorbrook.lib.linalg.banded import tridiagonal_solve as tridiagonal_solve
    from tensorbrook.lib.linalg.decompositions import cholesky as cholesky
    from tensorbrook.lib.linalg.decompositions import eig as eig
    from tensorbrook.lib.linalg.decompositions import eigh as eigh
    from tensorbrook.lib.linalg.decompositions import eigh_tridiagonal as eigh_tridiagonal
    from tensorbrook.lib.linalg.decompositions import eigvals as eigvals
    from tensorbrook.lib.linalg.decompositions import eigvalsh as eigvalsh
    from tensorbrook.lib.linalg.decompositions import expm as expm
    from tensorbrook.lib.linalg.decompositions import logm as logm
    from tensorbrook.lib.linalg.decompositions import lu as lu
    from tensorbrook.lib.linalg.decompositions import qr as qr
    from tensorbrook.lib.linalg.decompositions import sqrtm as sqrtm
    from tensorbrook.lib.linalg.decompositions import svd as svd
    from tensorbrook.lib.linalg.diagonals import diag as diag
    from tensorbrook.lib.linalg.diagonals import diag_part as diag_part
    from tensorbrook.lib.linalg.diagonals import set_diag as set_diag
    from tensorbrook.lib.linalg.diagonals import tensor_diag as tensor_diag
    from tensorbrook.lib.linalg.diagonals import tensor_diag_part as tensor_diag_part
    from tensorbrook.lib.linalg.diagonals import trace as trace
    from tensorbrook.lib.linalg.operators.base import LinearOperator as LinearOperator
    from tensorbrook.lib.linalg.operators.blocks import LinearOperatorBlockDiag as LinearOperatorBlockDiag
    from tensorbrook.lib.linalg.operators.blocks import (
        LinearOperatorBlockLowerTriangular as LinearOperatorBlockLowerTriangular,
    )
    from tensorbrook.lib.linalg.operators.blocks import LinearOperatorKronecker as LinearOperatorKronecker
    from tensorbrook.lib.linalg.operators.convolutions import LinearOperatorCirculant as LinearOperatorCirculant
    from tensorbrook.lib.linalg.operators.convolutions import LinearOperatorCirculant2D as LinearOperatorCirculant2D
    from tensorbrook.lib.linalg.operators.convolutions import LinearOperatorCirculant3D as LinearOperatorCirculant3D
    from tensorbrook.lib.linalg.operators.convolutions import LinearOperatorToeplitz as LinearOperatorToeplitz
    from tensorbrook.lib.linalg.operators.derived import LinearOperatorAdjoint as LinearOperatorAdjoint
    from tensorbrook.lib.linalg.operators.derived import LinearOperatorComposition as LinearOperatorComposition
    from tensorbrook.lib.linalg.operators.derived import LinearOperatorInversion as LinearOperatorInversion
    from tensorbrook.lib.linalg.operators.derived import LinearOperatorLowRankUpdate as LinearOperatorLowRankUpdate
    from tensorbrook.lib.linalg.operators.diagonal import LinearOperatorDiag as LinearOperatorDiag
    from tensorbrook.lib.linalg.operators.diagonal import LinearOperatorIdentity as LinearOperatorIdentity
    from tensorbrook.lib.linalg.operators.diagonal import LinearOperatorScaledIdentity as LinearOperatorScaledIdentity
    from tensorbrook.lib.linalg.operators.diagonal import LinearOperatorZeros as LinearOperatorZeros
    from tensorbrook.lib.linalg.operators.elementary import LinearOperatorFullMatrix as LinearOperatorFullMatrix
    from tensorbrook.lib.linalg.operators.elementary import LinearOperatorHouseholder as LinearOperatorHouseholder
    from tensorbrook.lib.linalg.operators.elementary import (
        LinearOperatorLowerTriangular as LinearOperatorLowerTriangular,
    )
    from tensorbrook.lib.linalg.operators.elementary import LinearOperatorPermutation as LinearOperatorPermutation
    from tensorbrook.lib.linalg.operators.elementary import LinearOperatorTridiag as LinearOperatorTridiag
    from tensorbrook.lib.linalg.solvers import cholesky_solve as cholesky_solve
    from tensorbrook.lib.linalg.solvers import det as det
    from tensorbrook.lib.linalg.solvers import inv as inv
    from tensorbrook.lib.linalg.solvers import logdet as logdet
    from tensorbrook.lib.linalg.solvers import lstsq as lstsq
    from tensorbrook.lib.linalg.solvers import lu_matrix_inverse as lu_matrix_inverse
    from tensorbrook.lib.linalg.solvers import lu_reconstruct as lu_reconstruct
    from tensorbrook.lib.linalg.solvers import lu_solve as lu_solve
    from tensorbrook.lib.linalg.solvers import matrix_rank as matrix_rank
    from tensorbrook.lib.linalg.solvers import pinv as pinv
    from tensorbrook.lib.linalg.solvers import slogdet as slogdet
    from tensorbrook.lib.linalg.solvers import solve as solve
    from tensorbrook.lib.linalg.solvers import triangular_solve as triangular_solve
    from tensorbrook.lib.linalg.vectors import cross as cross
    from tensorbrook.lib.linalg.vectors import normalize as normalize
