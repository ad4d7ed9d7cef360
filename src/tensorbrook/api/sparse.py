"""`tf.sparse`."""

from tensorbrook.lib.sparse.arithmetic import add as add
from tensorbrook.lib.sparse.arithmetic import map_values as map_values
from tensorbrook.lib.sparse.arithmetic import maximum as maximum
from tensorbrook.lib.sparse.arithmetic import minimum as minimum
from tensorbrook.lib.sparse.arithmetic import reduce_max as reduce_max
from tensorbrook.lib.sparse.arithmetic import reduce_sum as reduce_sum
from tensorbrook.lib.sparse.arithmetic import sampled_addmm as sampled_addmm
from tensorbrook.lib.sparse.arithmetic import softmax as softmax
from tensorbrook.lib.sparse.arithmetic import sparse_dense_matmul as sparse_dense_matmul
from tensorbrook.lib.sparse.arranging import concat as concat
from tensorbrook.lib.sparse.arranging import expand_dims as expand_dims
from tensorbrook.lib.sparse.arranging import fill_empty_rows as fill_empty_rows
from tensorbrook.lib.sparse.arranging import reorder as reorder
from tensorbrook.lib.sparse.arranging import reset_shape as reset_shape
from tensorbrook.lib.sparse.arranging import reshape as reshape
from tensorbrook.lib.sparse.arranging import retain as retain
from tensorbrook.lib.sparse.arranging import slice_ as _slice
from tensorbrook.lib.sparse.arranging import split as split
from tensorbrook.lib.sparse.arranging import transpose as transpose
from tensorbrook.lib.sparse.conversion import eye as eye
from tensorbrook.lib.sparse.conversion import from_dense as from_dense
from tensorbrook.lib.sparse.conversion import mask as mask
from tensorbrook.lib.sparse.conversion import to_dense as to_dense
from tensorbrook.lib.sparse.conversion import to_indicator as to_indicator
from tensorbrook.lib.sparse.counting import bincount as bincount
from tensorbrook.lib.sparse.embeddings import segment_mean as segment_mean
from tensorbrook.lib.sparse.embeddings import segment_sqrt_n as segment_sqrt_n
from tensorbrook.lib.sparse.embeddings import segment_sum as segment_sum
from tensorbrook.lib.sparse.tensor import SparseTensor as SparseTensor
from tensorbrook.lib.strings.crosses import cross as cross
from tensorbrook.lib.strings.crosses import cross_hashed as cross_hashed

slice = _slice
