"""Cutting a signal into frames, and adding frames back together: each op is the gradient of the other.

TensorFlow composes both from gathers and transposes. As ops they are a view, and a sum over a view.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dim, Partial, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.statics import as_scalar
from tensorbrook.ops.trailing import fitted
from tensorbrook.prim import Layout, Value


def _count(samples: int, frame_length: int, frame_step: int) -> int:
    return max(0, (samples - frame_length) // frame_step + 1)


def _checked_step(frame_step: Partial) -> Dim:
    step = as_scalar(frame_step, "frame_step")
    if step is not None and step < 1:
        raise OperandError(f"frame_step must be positive, got {step}")
    return step


@op("Frames", moves_data=True)
def frames(signal: Array, frame_length: Static, frame_step: Static) -> Array:
    """The last axis as two: the frames that fit in it whole, and their samples."""
    if signal.shape[-1] < frame_length:
        return np.empty((*signal.shape[:-1], 0, frame_length), signal.dtype)
    return sliding_window_view(signal, frame_length, -1)[..., ::frame_step, :]


@frames.shape_rule
def frames_shape(signal: TensorType, frame_length: Partial, frame_step: Partial) -> TensorType:
    shapes.require_rank_at_least(signal.dims, 1, "the signal")
    size, step = as_scalar(frame_length, "frame_length"), _checked_step(frame_step)
    shapes.as_dims(size, "frame_length")
    if signal.dims is None:
        return signal
    sizes = (signal.dims[-1], size, step)
    return TensorType(signal.dtype, (*signal.dims[:-1], _count(*sizes) if shapes.is_known(sizes) else None, size))


@frames.gradient
def frames_gradient(dy: Tensor, signal_shape: Any, frame_step: Static) -> Tensor:
    return fitted(overlap_add(dy, frame_step), signal_shape[-1])


@frames.lowering
def lower_frames(signal: Value, frame_length: int, frame_step: int) -> Value:
    count = _count(signal.shape[-1], frame_length, frame_step)
    return prim.view(signal, Layout.of([*Layout.dense(signal.shape).axes[:-1], (count, frame_step), (frame_length, 1)]))


def _span(count: int, frame_length: int, frame_step: int) -> int:
    return max(0, (count - 1) * frame_step + frame_length)


@op("OverlapAdd", dtypes.NUMBERS, widens=True)
def overlap_add(signal: Array, frame_step: Static) -> Array:
    """The last two axes as one: the sum of the frames, each `frame_step` samples after the one before."""
    *batch, count, size = signal.shape
    hops = -(-size // frame_step)
    total = np.zeros((*batch, count + hops, frame_step), signal.dtype)
    for hop in range(hops):
        part = signal[..., hop * frame_step : (hop + 1) * frame_step]
        total[..., hop : hop + count, : part.shape[-1]] += part
    return total.reshape(*batch, (count + hops) * frame_step)[..., : _span(count, size, frame_step)]


@overlap_add.shape_rule
def overlap_add_shape(signal: TensorType, frame_step: Partial) -> TensorType:
    shapes.require_rank_at_least(signal.dims, 2, "the frames")
    step = _checked_step(frame_step)
    if signal.dims is None:
        return signal
    sizes = (*signal.dims[-2:], step)
    return TensorType(signal.dtype, (*signal.dims[:-2], _span(*sizes) if shapes.is_known(sizes) else None))


@overlap_add.gradient
def overlap_add_gradient(dy: Tensor, signal_shape: Any, frame_step: Static) -> Tensor:
    return frames(dy, signal_shape[-1], frame_step)[..., : signal_shape[-2], :]


@overlap_add.lowering
def lower_overlap_add(signal: Value, frame_step: int) -> Any:
    """With the frames padded to whole hops, the parts that fall on one hop of the result lie along a diagonal."""
    *batch, count, size = signal.shape
    hops, span = -(-size // frame_step), _span(count, size, frame_step)
    if not signal.size:
        return prim.full((*batch, span), 0, signal.dtype)
    if hops > max(count, 16):  # most of the work would be on padding
        return NotImplemented
    row = hops * frame_step
    grid = prim.pad(signal, [*[(0, 0)] * len(batch), (hops - 1, hops - 1), (0, row - size)])
    axes = [*Layout.dense(grid.shape).axes[:-2], (count + hops - 1, row), (hops, row - frame_step), (frame_step, 1)]
    total = prim.reduce("add", prim.view(grid, Layout.of(axes, row - frame_step)), [-2])
    line = prim.reshape(total, (*batch, (count + hops - 1) * frame_step))
    return prim.slice_(line, [*map(range, batch), range(span)])


overlap_add.linear_in("signal")
batch_along(frames, overlap_add)
