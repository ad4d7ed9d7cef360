"""Ops that add borders to a tensor, or reorder it along its axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType, show
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes, batch_along, with_whole_first_axis
from tensorbrook.ops.families import reduced_axes
from tensorbrook.ops.joining import along
from tensorbrook.ops.slicing import slice_
from tensorbrook.ops.statics import Vector, as_tuple, replaced, total
from tensorbrook.prim import Value

Paddings = Sequence[Sequence[int]]


def _padded(dims: Dims, paddings: Partial, sign: int = 1) -> Dims:
    if paddings is None:
        return None if dims is None else (None,) * len(dims)
    if isinstance(paddings, int) or any(not isinstance(pair, tuple) or len(pair) != 2 for pair in paddings):
        raise OperandError(f"paddings must be a pair of widths for each axis, got {paddings}")
    widths = [total(shapes.as_dims(pair, "paddings") or ()) for pair in paddings]
    dims = shapes.with_rank(dims, len(widths), f"the input of paddings {paddings}")
    return tuple(total([dim, width and sign * width]) for dim, width in zip(dims, widths, strict=True))


@op("PadV2", moves_data=True)
def pad(input: Array, paddings: Static, constant_values: Array) -> Array:
    """`input` inside a border of one value."""
    pairs = list(zip(input.shape, paddings, strict=True))
    result = np.full([before + dim + after for dim, (before, after) in pairs], constant_values)
    result[tuple(slice(before, before + dim) for dim, (before, _) in pairs)] = input
    return result


@pad.shape_rule
def pad_shape(input: TensorType, paddings: Partial, constant_values: TensorType) -> TensorType:
    shapes.with_rank(constant_values.dims, 0, "constant_values")
    return TensorType(input.dtype, _padded(input.dims, paddings))


@pad.gradient
def pad_gradient(dy: Tensor, input_shape: Vector, paddings: Any) -> Tensor:
    return slice_(dy, paddings[:, 0] if isinstance(paddings, Tensor) else [pair[0] for pair in paddings], input_shape)


pad.no_gradient("constant_values")


@pad.batching
def batch_pad(input: Lanes, paddings: Static, constant_values: Lanes) -> Any:
    if constant_values.mapped:
        return NotImplemented
    return pad(input.tensor, with_whole_first_axis(paddings), constant_values.tensor)


@pad.lowering
def lower_pad(input: Value, paddings: Paddings, constant_values: Value) -> Value:
    return prim.pad(input, paddings, constant_values)


def _mirrored(length: int, before: int, after: int, mode: str) -> tuple[range, range]:
    """The indices that the borders of an axis copy, in their order."""
    skip = int(mode == "REFLECT")  # the edge itself is not repeated
    return range(skip, skip + before)[::-1], range(length - skip - after, length - skip)[::-1]


def _check_mirror(dims: Dims, paddings: Partial, mode: str) -> None:
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise OperandError(f"mode must be REFLECT or SYMMETRIC, got {mode!r}")
    for dim, pair in zip(dims or (), paddings or (), strict=False):
        if dim is not None and any(width is not None and width > dim - (mode == "REFLECT") for width in pair):
            raise OperandError(f"paddings {paddings} are too wide to mirror shape {show(dims)} in mode {mode}")


@op("MirrorPad", moves_data=True)
def mirror_pad(input: Array, paddings: Static, *, mode: str) -> Array:
    """`input` inside borders that are its mirror images."""
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            left, right = _mirrored(input.shape[axis], before, after, mode)
            input = input.take([*left, *range(input.shape[axis]), *right], axis)
    return input


@mirror_pad.shape_rule
def mirror_pad_shape(input: TensorType, paddings: Partial, *, mode: str) -> TensorType:
    dims = _padded(input.dims, paddings)
    _check_mirror(input.dims, paddings, mode)
    return TensorType(input.dtype, dims)


@mirror_pad.gradient
def mirror_pad_gradient(dy: Tensor, paddings: Any, mode: str) -> Tensor:
    return mirror_pad_grad(dy, paddings, mode=mode)


@mirror_pad.batching
def batch_mirror_pad(input: Lanes, paddings: Static, *, mode: str) -> Tensor:
    return mirror_pad(input.tensor, with_whole_first_axis(paddings), mode=mode)


@mirror_pad.lowering
def lower_mirror_pad(input: Value, paddings: Paddings, *, mode: str) -> Value:
    for axis, (before, after) in enumerate(paddings):
        left, right = _mirrored(input.shape[axis], before, after, mode)
        input = prim.concatenate([along(input, axis, left), input, along(input, axis, right)], axis)
    return input


@op("MirrorPadGrad", dtypes.NUMBERS, widens=True)
def mirror_pad_grad(input: Array, paddings: Static, *, mode: str) -> Array:
    """`input` with its borders folded back in, and added to what they mirror."""
    for axis, (before, after) in enumerate(paddings):
        rows = np.moveaxis(input, axis, 0)
        inner = rows[before : len(rows) - after].copy()
        left, right = _mirrored(len(inner), before, after, mode)
        inner[list(left)] += rows[:before]
        inner[list(right)] += rows[len(rows) - after :]
        input = np.moveaxis(inner, 0, axis)
    return input


@mirror_pad_grad.shape_rule
def mirror_pad_grad_shape(input: TensorType, paddings: Partial, *, mode: str) -> TensorType:
    dims = _padded(input.dims, paddings, -1)
    _check_mirror(dims, paddings, mode)
    return TensorType(input.dtype, dims)


@mirror_pad_grad.gradient
def mirror_pad_grad_gradient(dy: Tensor, paddings: Any, mode: str) -> Tensor:
    return mirror_pad(dy, paddings, mode=mode)


@mirror_pad_grad.batching
def batch_mirror_pad_grad(input: Lanes, paddings: Static, *, mode: str) -> Tensor:
    return mirror_pad_grad(input.tensor, with_whole_first_axis(paddings), mode=mode)


@mirror_pad_grad.lowering
def lower_mirror_pad_grad(input: Value, paddings: Paddings, *, mode: str) -> Value:
    for axis, (before, after) in enumerate(paddings):
        length = input.shape[axis] - before - after
        inner = along(input, axis, range(before, before + length))
        borders = range(before), range(before + length, input.shape[axis])
        for border, mirrored in zip(borders, _mirrored(length, before, after, mode), strict=True):
            if border:
                widths = replaced([(0, 0)] * input.ndim, axis, (mirrored[-1], length - 1 - mirrored[0]))
                inner = inner + prim.pad(along(input, axis, border[::-1]), widths)
        input = inner
    return input


@op("ReverseV2", moves_data=True)
def reverse(tensor: Array, axis: Static) -> Array:
    """`tensor` backwards along some axes."""
    return np.flip(tensor, axis)


@reverse.shape_rule
def reverse_shape(tensor: TensorType, axis: Partial) -> TensorType:
    if isinstance(axis, int):
        raise OperandError(f"axis must be a vector, got {axis}")
    axes = shapes.as_vector(axis, "axis")
    if tensor.dims is not None and shapes.is_known(axes):
        reduced_axes(axes, len(tensor.dims))
    return tensor


@reverse.gradient
def reverse_gradient(dy: Tensor, axis: Vector) -> Tensor:
    return reverse(dy, axis)


@reverse.lowering
def lower_reverse(tensor: Value, axis: Shape) -> Value:
    axes = reduced_axes(axis, tensor.ndim)
    return prim.slice_(tensor, [range(dim)[:: -1 if at in axes else 1] for at, dim in enumerate(tensor.shape)])


@op("Roll", moves_data=True)
def roll(input: Array, shift: Static, axis: Static) -> Array:
    """`input` shifted along some axes, with what leaves one end coming in at the other."""
    return np.roll(input, shift, axis)


@roll.shape_rule
def roll_shape(input: TensorType, shift: Partial, axis: Partial) -> TensorType:
    shapes.require_rank_at_least(input.dims, 1, "input")
    shifts, axes = shapes.as_vector(shift, "shift"), shapes.as_vector(axis, "axis")
    if shifts is not None and axes is not None and len(shifts) != len(axes):
        raise OperandError(f"shift and axis must have the same length, got {show(shifts)} and {show(axes)}")
    for at in axes or ():
        if at is not None and input.dims is not None:
            shapes.normalize_axis(at, len(input.dims))
    return input


@roll.gradient
def roll_gradient(dy: Tensor, shift: Any, axis: Any) -> Tensor:
    return roll(dy, -convert(shift, hint=dtypes.int64), axis)


@roll.lowering
def lower_roll(input: Value, shift: Static, axis: Static) -> Value:
    for steps, at in zip(as_tuple(shift), as_tuple(axis), strict=True):
        whole = range(input.shape[at])
        cut = -steps % (len(whole) or 1)
        input = prim.concatenate([along(input, at, whole[cut:]), along(input, at, whole[:cut])], at)
    return input


batch_along(reverse, roll, axes=["axis"])
