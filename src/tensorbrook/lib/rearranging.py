"""Moving elements between the batch, the spatial axes and the channels, and within sequences."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, debugging
from tensorbrook.lib.creation import zeros
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import comparison, filling, gathering, joining, reductions, scans, shaping
from tensorbrook.ops.batching import moved, sizes_of
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import Size, as_indices, as_int32, joined, product


def _split_shape(x: Tensor, count: int) -> tuple[Sequence[Size], Any]:
    """The lengths of the first `count` axes, and the rest of the shape."""
    if x.dims is None:
        shape = shaping.shape(x)
        return [shape[axis] for axis in range(count)], shape[count:]
    if len(x.dims) < count:
        raise refusal_like_an_op(f"The input must have rank {count} or more, got shape {x.shape}")
    sizes = sizes_of(x)
    return sizes[:count], sizes[count:]


def _quotient(size: Size, divisor: Size, what: str) -> Size:
    """With unknown sizes, the reshape that follows finds any remainder."""
    if isinstance(size, int) and isinstance(divisor, int) and size % divisor:
        raise refusal_like_an_op(f"{what} must be a multiple of {divisor}, got {size}")
    return size // divisor


def _blocks(block_shape: Any, margins: Any, what: str) -> tuple[Sequence[Size], Sequence[Any]]:
    """The size of a block, and a pair of margins, for each spatial axis."""
    block_shape, margins = (as_int32(x) if isinstance(x, Tensor) else x for x in map(to_static, (block_shape, margins)))
    given = convert(block_shape, dtypes.int32)
    if not shapes.is_known(given.dims) or len(given.dims) != 1:
        raise refusal_like_an_op(f"`block_shape` must be a vector of known length, got shape {given.shape}")
    (count,) = given.dims
    if count and not convert(margins).shape.is_compatible_with([count, 2]):
        raise refusal_like_an_op(f"`{what}` must have shape [{count}, 2], got {convert(margins).shape}")
    blocks, pairs = [block_shape[at] for at in range(count)], [(margins[at][0], margins[at][1]) for at in range(count)]
    if any(isinstance(x, int) and x < 1 for x in blocks):
        raise refusal_like_an_op(f"`block_shape` must be positive, got {blocks}")
    if isinstance(margins, Tensor):
        debugging.assert_non_negative(margins, f"`{what}` must not be negative.")
    elif any(x < 0 for pair in pairs for x in pair):
        raise refusal_like_an_op(f"`{what}` must not be negative, got {pairs}")
    return blocks, pairs


def _interleaved(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    return list(itertools.chain.from_iterable(zip(first, second, strict=True)))


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pad the axes after the batch, and make a batch of each position within a block."""
    x, (blocks, pairs) = convert(input), _blocks(block_shape, paddings, "paddings")
    count = len(blocks)
    (batch, *sizes), rest = _split_shape(x, count + 1)
    counts = [
        _quotient(size + before + after, block, "The padded length of each spatial axis")
        for size, (before, after), block in zip(sizes, pairs, blocks, strict=True)
    ]
    x = arrays.pad(
        shaping.reshape(x, (batch, *sizes, product(rest))), [(0, 0), *pairs, (0, 0)], constant_values=_zero(x)
    )
    x = shaping.reshape(x, (batch, *_interleaved(counts, blocks), product(rest)))
    x = shaping.transpose(x, (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)))
    return shaping.reshape(x, joined([math.prod([batch, *blocks]), *counts], rest), name=name)


space_to_batch_nd = space_to_batch


def _zero(x: Tensor) -> Tensor:
    return zeros([], x.dtype)


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """Undo `space_to_batch`. A number as `block_shape` stands for two spatial axes."""
    block_shape = [block_shape] * 2 if isinstance(block_shape, int) else block_shape
    x, (blocks, pairs) = convert(input), _blocks(block_shape, crops, "crops")
    count = len(blocks)
    (whole, *counts), rest = _split_shape(x, count + 1)
    batch = _quotient(whole, math.prod(blocks), "The batch")
    x = shaping.reshape(x, (*blocks, batch, *counts, product(rest)))
    x = shaping.transpose(x, (count, *_interleaved(range(count + 1, 2 * count + 1), range(count)), 2 * count + 1))
    sizes = list(map(operator.mul, counts, blocks))
    kept = [size - before - after for size, (before, after) in zip(sizes, pairs, strict=True)]
    if any(isinstance(size, int) and size < 0 for size in kept):
        raise refusal_like_an_op(f"`crops` of {pairs} take more than the lengths {sizes}")
    window = (slice(before, before + size) for (before, _), size in zip(pairs, kept, strict=True))
    x = shaping.reshape(x, (batch, *sizes, product(rest)))[:, *window]
    return shaping.reshape(x, joined([batch, *kept], rest), name=name)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings, from `base_paddings` up, that make whole blocks; and the crops that undo what they add."""
    sizes, blocks = as_int32(input_shape), as_int32(block_shape)
    blocks.shape.assert_has_rank(1)
    sizes.shape.assert_is_compatible_with(blocks.shape)
    base = zeros([shape_of(blocks)[0], 2], dtypes.int32) if base_paddings is None else as_int32(base_paddings)
    extra = -(sizes + reductions.sum_(base, 1)) % blocks
    crops = joining.pack([filling.zeros_like(extra), extra], axis=1)
    return shaping.identity(base + crops, name=name), crops


def _image_sizes(input: Any, block_size: int, data_format: str) -> tuple[Tensor, int, dict[str, Size]]:
    if data_format not in ("NHWC", "NCHW"):
        raise refusal_like_an_op(f"`data_format` must be NHWC or NCHW, got {data_format!r}")
    if block_size < 2:
        raise refusal_like_an_op(f"`block_size` must be at least 2, got {block_size}")
    x = shaping.ensure_shape(input, shape=(None,) * 4)
    return x, operator.index(block_size), dict(zip(data_format, sizes_of(x), strict=True))


def _regrouped(x: Tensor, sizes: dict[str, Size], old: Sequence[str], new: Sequence[str], name: str | None) -> Tensor:
    """Each axis, before and after, is a word whose letters are its factors."""
    before, after = "".join(old), "".join(new)
    x = shaping.transpose(shaping.reshape(x, [sizes[letter] for letter in before]), [*map(before.index, after)])
    return shaping.reshape(x, [math.prod(sizes[letter] for letter in word) for word in new], name=name)


_IN_SPACE, _IN_DEPTH = {"N": "N", "H": "Hy", "W": "Wx", "C": "C"}, {"N": "N", "H": "H", "W": "W", "C": "yxC"}


def space_to_depth(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    """Make channels of the pixels in each square block."""
    x, block, sizes = _image_sizes(input, block_size, data_format)
    sizes |= {axis: _quotient(sizes[axis], block, "The height and width") for axis in "HW"} | {"y": block, "x": block}
    return _regrouped(x, sizes, [_IN_SPACE[at] for at in data_format], [_IN_DEPTH[at] for at in data_format], name)


def depth_to_space(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    """Undo `space_to_depth`."""
    x, block, sizes = _image_sizes(input, block_size, data_format)
    sizes |= {"C": _quotient(sizes["C"], block * block, "The number of channels"), "y": block, "x": block}
    return _regrouped(x, sizes, [_IN_DEPTH[at] for at in data_format], [_IN_SPACE[at] for at in data_format], name)


@names_result
def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: int | None = None, batch_axis: int | None = None, name: str | None = None
) -> Tensor:
    """For each i along `batch_axis`, reverse the first `seq_lengths[i]` elements along `seq_axis`."""
    x, batch_axis = convert(input), batch_axis or 0
    if seq_axis is None:
        raise TypeError("`seq_axis` must be given")
    if min(seq_axis, batch_axis) < 0 or seq_axis == batch_axis:
        raise refusal_like_an_op(
            f"`seq_axis` and `batch_axis` must differ and not be negative, got {seq_axis} and {batch_axis}"
        )
    count = max(seq_axis, batch_axis) + 1
    sizes, rest = _split_shape(x, count)
    lengths = cast(shaping.ensure_shape(as_indices(seq_lengths), shape=(None,)), dtypes.int64)[:, None]
    is_valid = (lengths >= 0) & (lengths <= cast(sizes[seq_axis], dtypes.int64))
    debugging.Assert(
        reductions.all_(is_valid, (0, 1)), ["`seq_lengths` must be from 0 to", sizes[seq_axis], "got", lengths]
    )
    steps = filling.range_(0, sizes[seq_axis], 1, Tidx=dtypes.int64)
    sources = comparison.select(steps < lengths, lengths - 1 - steps, steps)
    batched = moved(shaping.reshape(x, (*sizes, product(rest))), batch_axis, 0)
    result = gathering.gather(batched, sources, seq_axis + (seq_axis < batch_axis), batch_dims=1)
    return shaping.reshape(moved(result, 0, batch_axis), shape_of(x))


@names_result
def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates, a row for each axis, of row-major positions in a tensor of shape `dims`."""
    indices = as_indices(indices)
    if len(indices.dims or ()) > 1 or indices.dtype not in dtypes.INDICES:
        raise refusal_like_an_op(f"`indices` must be a scalar or a vector, of int32 or int64, got {indices.type}")
    sizes = cast(shaping.ensure_shape(convert(dims, hint=indices.dtype), shape=(None,)), dtypes.int64)
    positions = cast(indices, dtypes.int64)
    debugging.assert_positive(sizes, "`dims` must be positive.")
    debugging.assert_non_negative(positions, "`indices` must not be negative.")
    debugging.assert_less(positions, reductions.prod(sizes, 0), "`indices` must be below the product of `dims`.")
    strides = scans.cumprod(sizes, 0, exclusive=True, reverse=True)
    coordinates = shaping.reshape(positions, [-1]) // strides[:, None] % sizes[:, None]
    return shaping.reshape(cast(coordinates, indices.dtype), joined(shape_of(sizes), shape_of(indices)))
