"""`tf.compat.v1.sparse`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy_sparse import add as add
from tensorbrook.graphs.legacy_sparse import concat as concat
from tensorbrook.graphs.legacy_sparse import placeholder as placeholder
from tensorbrook.graphs.legacy_sparse import reduce_max as reduce_max
from tensorbrook.graphs.legacy_sparse import reduce_max_sparse as reduce_max_sparse
from tensorbrook.graphs.legacy_sparse import reduce_sum as reduce_sum
from tensorbrook.graphs.legacy_sparse import reduce_sum_sparse as reduce_sum_sparse
from tensorbrook.graphs.legacy_sparse import segment_mean as segment_mean
from tensorbrook.graphs.legacy_sparse import segment_sqrt_n as segment_sqrt_n
from tensorbrook.graphs.legacy_sparse import segment_sum as segment_sum
from tensorbrook.graphs.legacy_sparse import split as split
from tensorbrook.lib.sparse.arithmetic import sparse_dense_matmul as _matmul
from tensorbrook.lib.sparse.conversion import merge as merge

if TYPE_CHECKING:
    from tensorbrook.api.sparse import *  # noqa: F403

matmul = _matmul
