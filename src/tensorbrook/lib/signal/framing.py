"""Cutting signals into frames, and putting them back together."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import range_
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.signal.sizes import as_size
from tensorbrook.ops import framing as ops
from tensorbrook.ops.trailing import at_least, length, padded


@names_result
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Tensor:
    """`axis` as two: frames that start every `frame_step` samples, and the `frame_length` samples of each.

    Frames that would run past the end are left out or, with `pad_end`, filled up with `pad_value`.
    """
    x, axis = convert(signal), as_size(axis, "axis")
    size, step = as_size(frame_length, "frame_length"), as_size(frame_step, "frame_step")
    x.shape.with_rank_at_least(1)
    if isinstance(axis, Tensor) or axis != -1:
        rank = arrays.rank(x)
        axes = range_(rank)
        at = axes[axis]
        last = frame(
            arrays.transpose(x, arrays.concat([axes[:at], axes[at + 1 :], [at]], 0)), size, step, pad_end, pad_value
        )
        return arrays.transpose(last, arrays.concat([axes[:at], [rank - 1, rank], axes[at:-1]], 0))
    if pad_end:
        samples = length(x)
        last_start = (samples - 1) // at_least(step, 1) * step  # a step below 1 is the op's to refuse
        x = padded(x, 0, at_least(last_start + size - samples, 0), value=pad_value)
    return ops.frames(x, size, step)


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """The last two axes as one: the sum of the frames, each `frame_step` samples after the one before."""
    x = convert(signal)
    x.shape.with_rank_at_least(2)
    return ops.overlap_add(x, as_size(frame_step, "frame_step"), name=name)
