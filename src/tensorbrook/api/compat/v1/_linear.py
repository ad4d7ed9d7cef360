"""The names that `tf.compat.v1` has for functions of `tf.linalg` and `tf.signal`."""

from tensorbrook.api import linalg as _linalg
from tensorbrook.api.linalg import cholesky as cholesky
from tensorbrook.api.linalg import cholesky_solve as cholesky_solve
from tensorbrook.api.linalg import cross as cross
from tensorbrook.api.linalg import global_norm as global_norm
from tensorbrook.api.linalg import matrix_transpose as matrix_transpose
from tensorbrook.api.linalg import qr as qr
from tensorbrook.api.linalg import svd as svd
from tensorbrook.api.linalg import trace as trace
from tensorbrook.api.signal import fft as fft
from tensorbrook.api.signal import fft2d as fft2d
from tensorbrook.api.signal import fft3d as fft3d
from tensorbrook.api.signal import fftnd as fftnd
from tensorbrook.api.signal import ifft as ifft
from tensorbrook.api.signal import ifft2d as ifft2d
from tensorbrook.api.signal import ifft3d as ifft3d
from tensorbrook.api.signal import ifftnd as ifftnd
from tensorbrook.api.signal import irfftnd as irfftnd
from tensorbrook.api.signal import rfftnd as rfftnd

diag = _linalg.tensor_diag
diag_part = _linalg.tensor_diag_part
matrix_band_part = _linalg.band_part
matrix_determinant = _linalg.det
matrix_diag = _linalg.diag
matrix_diag_part = _linalg.diag_part
matrix_inverse = _linalg.inv
matrix_set_diag = _linalg.set_diag
matrix_solve = _linalg.solve
matrix_solve_ls = _linalg.lstsq
matrix_square_root = _linalg.sqrtm
matrix_triangular_solve = _linalg.triangular_solve
self_adjoint_eig = _linalg.eigh
self_adjoint_eigvals = _linalg.eigvalsh
