"""`tensorflow.compiler.tf2xla.python.xla`."""

from __future__ import annotations

from typing import Any

from tensorbrook import api as tf
from tensorbrook.core.tensor import Tensor


def dynamic_update_slice(input: Any, update: Any, indices: Any, name: str | None = None) -> Tensor:
    """`input` with `update` written at the corner `indices`, which is moved if need be, so that the block fits."""
    input = tf.convert_to_tensor(input)
    update, corner = tf.convert_to_tensor(update, input.dtype), tf.cast(indices, tf.int32)
    rank = input.shape.rank
    if rank is None or update.shape.rank != rank or not corner.shape.is_compatible_with([rank]):
        raise ValueError(
            "dynamic_update_slice needs an input and an update of one known rank, and an index for each axis; "
            f"got shapes {input.shape}, {update.shape} and {corner.shape}"
        )
    # Trailing axes that the update fills need no coordinates, so whole rows are written at a time.
    pairs = list(zip(input.shape, update.shape, strict=True))
    depth = max((axis + 1 for axis, (whole, part) in enumerate(pairs) if whole is None or whole != part), default=0)
    if not depth:
        return tf.reshape(update, tf.shape(input), name)
    sizes = tf.shape(update)
    corner = tf.maximum(tf.minimum(corner, tf.shape(input) - sizes), 0)
    grid = tf.meshgrid(*(corner[axis] + tf.range(sizes[axis]) for axis in range(depth)), indexing="ij")
    return tf.tensor_scatter_nd_update(input, tf.stack(grid, axis=-1), update, name=name)
