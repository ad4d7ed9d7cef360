"""The closest decreasing sequence to each row."""

from __future__ import annotations

import importlib
from collections.abc import Sequence

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.statics import Vector, product


@op("IsotonicRegression", dtypes.REALS, widens=True)
def isotonic_regression(input: Array, *, output_dtype: DType = dtypes.float32) -> list[Array]:
    """The least-squares fit along the last axis, and the number of the level stretch that each element is in."""
    solve = importlib.import_module("scipy.optimize").isotonic_regression  # slow to import
    fitted = input.astype(np.float64, order="C")
    for row in fitted.reshape(-1, input.shape[-1]) if input.size else ():
        row[:] = solve(row, increasing=False).x
    # Neighbours that are level without having been pooled stay apart: the residuals up to there already cancel.
    ends = abs((input - fitted).cumsum(-1)) <= 1e-14 * abs(fitted).cumsum(-1)
    ends[..., :-1] |= np.diff(fitted) != 0
    return [fitted, ends.cumsum(-1) - ends]


@isotonic_regression.shape_rule
def isotonic_shape(input: TensorType, *, output_dtype: DType) -> list[TensorType]:
    shapes.require_rank_at_least(input.dims, 1, "the input")
    return [TensorType(output_dtype, input.dims), TensorType(dtypes.int32, input.dims)]


@isotonic_regression.gradient
def isotonic_gradient(
    dy: Sequence[Tensor], input_shape: Vector, input_dtype: DType, result: Sequence[Tensor]
) -> Tensor:
    """Each stretch is the mean of its inputs."""
    size = product(input_shape)
    stretches = late.reshape(late.range_(0, size, 1), input_shape)[..., :1] + result[1]
    totals, counts = (late.unsorted_segment_sum(x, stretches, size) for x in (dy[0], late.ones_like(dy[0])))
    return late.cast(late.gather(totals, stretches, 0) / late.gather(counts, stretches, 0), DstT=input_dtype)
