"""`tensorflow.python.ops.ragged.ragged_tensor`."""

from tensorbrook.lib.ragged.tensor import RaggedTensor as RaggedTensor
from tensorbrook.lib.ragged.tensor import RaggedTensorSpec as RaggedTensorSpec
