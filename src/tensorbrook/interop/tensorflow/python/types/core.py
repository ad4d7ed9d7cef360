"""`tensorflow.python.types.core`."""

from tensorbrook.core.operators import TensorLike

Tensor = TensorLike
