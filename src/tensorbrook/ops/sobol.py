"""Sobol's sequence, with the direction numbers of Joe and Kuo, which SciPy has."""

from __future__ import annotations

import importlib

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.ops.statics import as_scalar

_MOST_DIMENSIONS = 21200


@op("SobolSample")
def sobol_sample(dim: Static, num_results: Static, skip: Static, *, dtype: DType = dtypes.float32) -> Array:
    """The points that follow the origin and `skip` more."""
    engine = importlib.import_module("scipy.stats.qmc").Sobol(dim, scramble=False, bits=32)
    points: Array = engine.fast_forward(skip + 1).random(num_results)
    return points


@sobol_sample.shape_rule
def sobol_sample_shape(dim: Partial, num_results: Partial, skip: Partial, *, dtype: DType) -> TensorType:
    if dtype not in (dtypes.float32, dtypes.float64):
        raise DTypeError(f"dtype must be float32 or float64, got {dtype.name}")
    room = dtypes.int32.max - 1
    limits = {"dim": (dim, 1, _MOST_DIMENSIONS), "num_results": (num_results, 1, room), "skip": (skip, 0, room)}
    for what, (value, least, most) in limits.items():
        if as_scalar(value, what) is not None and not least <= value <= most:
            raise OperandError(f"{what} must be from {least} to {most}, got {value}")
    return TensorType(dtype, (num_results, dim))
