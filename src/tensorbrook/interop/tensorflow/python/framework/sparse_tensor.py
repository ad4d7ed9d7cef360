"""`tensorflow.python.framework.sparse_tensor`."""

from tensorbrook.lib.sparse.tensor import SparseTensor as SparseTensor
from tensorbrook.lib.sparse.tensor import SparseTensorSpec as SparseTensorSpec
