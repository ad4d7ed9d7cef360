"""Cutting images and volumes into patches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import range_
from tensorbrook.lib.image.arguments import larger, with_rank
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.batching import sizes_of
from tensorbrook.ops.statics import replaced


def _spatial(items: Sequence[int], rank: int, what: str) -> list[int]:
    numbers = list(map(int, items))
    if len(numbers) != rank or min(numbers) < 1 or (numbers[0], numbers[-1]) != (1, 1):
        raise refusal_like_an_op(
            f"{what} must be {rank} positive integers, of which the first and last are 1; got {numbers}"
        )
    return numbers[1:-1]


def _windows(x: Tensor, axis: int, taps: int, stride: int, rate: int, padding: str) -> Tensor:
    """`x` with an axis replaced by two: the windows along it, and the places in each."""
    shape, span = sizes_of(x), (taps - 1) * rate + 1
    length: Any = shape[axis]
    count = (length + stride - (1 if padding == "SAME" else span)) // stride
    if isinstance(count, int) and count < 0:
        raise refusal_like_an_op(f"a patch that spans {span} does not fit in an axis of size {length}")
    if padding == "SAME":
        border = larger((count - 1) * stride + span - length, 0)
        x = arrays.pad(x, replaced([[0, 0]] * len(shape), axis, [border // 2, border - border // 2]))
    if (stride, rate) == (taps, 1):  # the windows tile the axis, so nothing need be copied
        tiled = x[(*[slice(None)] * axis, slice(count * taps))]
        return arrays.reshape(tiled, replaced(shape, axis, count, taps))
    return gather(x, range_(count)[:, None] * stride + range_(taps) * rate, axis=axis)


def _patches(value: Any, rank: int, sizes: Any, strides: Any, rates: Any, padding: str) -> Tensor:
    if padding not in ("SAME", "VALID"):
        raise refusal_like_an_op(f"padding must be SAME or VALID, got {padding!r}")
    x, taps = with_rank(value, rank, "the input"), _spatial(sizes, rank, "sizes")
    slides = zip(taps, _spatial(strides, rank, "strides"), _spatial(rates, rank, "rates"), strict=True)
    for axis, slide in reversed(list(enumerate(slides, 1))):
        x = _windows(x, axis, *slide, padding)
    last = 2 * rank - 3
    x = arrays.transpose(x, [0, *range(1, last, 2), *range(2, last, 2), last])
    shape = sizes_of(x)
    return arrays.reshape(x, [*shape[: rank - 1], shape[-1] * math.prod(taps)])


@names_result
def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    """The windows that a convolution would read, each flattened along the channels.

    `sizes`, `strides` and `rates` are each `[1, rows, columns, 1]`, and `padding` is "SAME" or "VALID".
    """
    return _patches(images, 4, sizes, strides, rates, padding)


@names_result
def extract_volume_patches(input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None) -> Tensor:
    """As `tf.image.extract_patches`, for a batch of [planes, rows, columns, channels]."""
    return _patches(input, 5, ksizes, strides, [1] * 5, padding)
