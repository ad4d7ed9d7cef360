"""`tf.linalg`: linear algebra."""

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
