"""The cross product."""

from __future__ import annotations

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.prim import Value


@op("Cross", dtypes.REALS, widens=True)
def cross(a: Array, b: Array) -> Array:
    """The cross products of the vectors along the last axis."""
    return np.cross(a, b)


@cross.shape_rule
def cross_shape(a: TensorType, b: TensorType) -> TensorType:
    dims = shapes.merge(a.dims, b.dims)
    if dims is not None and dims[-1:] not in ((3,), (None,)):
        raise OperandError(f"the last axis must have length 3, got shape {shapes.show(dims)}")
    return TensorType(a.dtype, None if dims is None else (*dims[:-1], 3))


@cross.gradient_for("a")
def cross_gradient_a(dy: Tensor, b: Tensor) -> Tensor:
    return cross(b, dy)


@cross.gradient_for("b")
def cross_gradient_b(dy: Tensor, a: Tensor) -> Tensor:
    return cross(dy, a)


@cross.lowering
def lower_cross(a: Value, b: Value) -> Value:
    x, y = ([prim.slice_(v, [*map(range, v.shape[:-1]), range(at, at + 1)]) for at in range(3)] for v in (a, b))
    return prim.concatenate([x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))], a.ndim - 1)


cross.linear_in("a")
cross.linear_in("b")
batch_along(cross)
