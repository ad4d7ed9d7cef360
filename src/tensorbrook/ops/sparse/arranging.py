"""Ops that rearrange the entries of sparse tensors. Each `*_dims` function gives a result's partial dense shape."""

from __future__ import annotations

import functools
import math

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType, show
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.gathering import gather
from tensorbrook.ops.joining import concat, split_v
from tensorbrook.ops.rows import as_rows, check_indices
from tensorbrook.ops.scattering import unsorted_segment_sum
from tensorbrook.ops.sparse.densifying import offsets, sparse_to_dense
from tensorbrook.ops.sparse.entries import (
    KEY_LIMIT,
    check_bounds,
    entry_numbers,
    layout,
    moved_back,
    row_major_order,
    sparse_type,
    vector,
)
from tensorbrook.ops.statics import as_scalar, as_tuple, replaced, total
from tensorbrook.prim import Value


@op("SparseReorder")
def sparse_reorder(indices: Indices, values: Array, shape: Static) -> list[Array]:
    """The indices and values in row-major order."""
    order = row_major_order(indices)
    return [indices.take(order, 0), values[order]]


@sparse_reorder.shape_rule
def sparse_reorder_shape(indices: TensorType, values: TensorType, shape: Partial) -> list[TensorType]:
    return sparse_type(values.dtype, *layout(indices, values, shape))[:2]


@sparse_reorder.gradient_for("values")
def sparse_reorder_gradient(dy: list[Tensor], indices: Tensor, shape: Static) -> Tensor:
    return moved_back(dy[1], sparse_reorder.results(indices, entry_numbers(indices), shape)[1], indices)


def reshaped_dims(dims: Dims, new: Dims) -> Dims:
    """`new`, with the length that -1 stands for."""
    if new is None:
        return None
    given = tuple(length for length in new if length != -1)
    if len(new) - len(given) > 1:
        raise OperandError(f"only one length may be -1, got {show(new)}")
    size, rest = shapes.size_of(dims), shapes.size_of(shapes.as_dims(given, "the new shape"))
    if size is None or rest is None:
        return tuple(None if length == -1 else length for length in new)
    if size >= KEY_LIMIT:
        raise OperandError(f"shape {show(dims)} has too many elements to number")
    result = tuple(size // rest if length == -1 and rest else length for length in new)
    if -1 in result or shapes.size_of(result) != size:
        raise OperandError(f"cannot reshape {show(dims)}, which has {size} elements, to {show(new)}")
    return result


@op("SparseReshape")
def sparse_reshape(indices: Indices, shape: Static, new_shape: Static) -> list[Array]:
    """The indices that the entries have in another shape, and that shape."""
    lengths = vector(reshaped_dims(as_tuple(shape), as_tuple(new_shape)))
    rest, result = offsets(indices, as_tuple(shape)), np.empty((len(indices), len(lengths)), np.int64)
    for axis in reversed(range(len(lengths))):
        rest, result[:, axis] = np.divmod(rest, lengths[axis])
    return [result, lengths]


@sparse_reshape.shape_rule
def sparse_reshape_shape(indices: TensorType, shape: Partial, new_shape: Partial) -> list[TensorType]:
    count, _ = layout(indices, None, shape)
    dims = reshaped_dims(shapes.as_dims(shape), shapes.as_vector(new_shape, "the new shape"))
    return sparse_type(dtypes.int64, count, None if dims is None else len(dims))[::2]


@sparse_reshape.lowering
def lower_sparse_reshape(indices: Value, shape: Shape, new_shape: Static) -> list[Value]:
    lengths = vector(reshaped_dims(shape, as_tuple(new_shape))).tolist()
    if not lengths or not math.prod(lengths):
        return NotImplemented  # type: ignore[no-any-return]
    places = prim.reshape(as_rows(prim.full(shape, False, dtypes.bool_), indices)[1], (indices.shape[0], 1))
    columns = [prim.map_("remainder", places / math.prod(lengths[at + 1 :]), n) for at, n in enumerate(lengths)]
    return [prim.concatenate(columns, 1), prim.concatenate([prim.full((1,), n, dtypes.int64) for n in lengths], 0)]


def concatenated_dims(parts: list[Dims], axis: int) -> Dims:
    """The sum of the lengths along `axis`, with the lengths that the parts must share along the others."""
    rank = next((len(dims) for dims in parts if dims is not None), None)
    if rank is None:
        return None
    axis = shapes.normalize_axis(axis, rank)
    ranked = [shapes.with_rank(dims, rank, "each input") for dims in parts]
    merge = functools.partial(shapes.merge, what="the shapes off the axis")
    shared = functools.reduce(merge, (replaced(dims, axis, None) for dims in ranked), None)
    return replaced(shared or (), axis, total(dims[axis] for dims in ranked))


@op("SparseConcat")
def sparse_concat(indices: list[Indices], values: list[Array], sizes: list[Static], *, concat_dim: int) -> list[Array]:
    """Sparse tensors end to end along an axis, in row-major order."""
    joined = np.concatenate(indices, dtype=np.int64)
    starts = np.cumsum([0, *(shape[concat_dim] for shape in sizes[:-1])])
    for part, shape in zip(indices, sizes, strict=True):
        check_bounds(part, shape)
    joined[:, concat_dim] += np.repeat(starts, list(map(len, indices)))
    order = row_major_order(joined)
    return [joined.take(order, 0), np.concatenate(values)[order], vector(concatenated_dims(sizes, concat_dim))]


@sparse_concat.shape_rule
def sparse_concat_shape(
    indices: list[TensorType], values: list[TensorType], sizes: list[Partial], *, concat_dim: int
) -> list[TensorType]:
    counts = [layout(*parts)[0] for parts in zip(indices, values, sizes, strict=True)]
    dims = concatenated_dims(list(map(shapes.as_dims, sizes)), concat_dim)
    return sparse_type(values[0].dtype, total(counts), None if dims is None else len(dims))


@sparse_concat.gradient_for("values")
def sparse_concat_gradient(
    dy: list[Tensor], indices: list[Tensor], sizes: list[Static], concat_dim: int
) -> list[Tensor]:
    counts = [shape_of(part)[0] for part in indices]
    joined = concat(indices, 0)
    numbers = split_v.results(entry_numbers(joined), counts, 0, num_split=len(counts))
    moved = sparse_concat.results(indices, numbers, sizes, concat_dim=concat_dim)[1]
    return list(split_v.results(moved_back(dy[1], moved, joined), counts, 0, num_split=len(counts)))


def sliced_dims(dims: Dims, start: Dims, size: Dims) -> Dims:
    """The part of the box that lies within the dense shape."""
    given = [vector for vector in (dims, start, size) if vector is not None]
    if len(set(map(len, given))) > 1:
        raise OperandError(f"start and size must have a number for each axis of {show(dims)}, got {start} and {size}")
    if dims is None or start is None or size is None:
        return (None,) * len(given[0]) if given else None
    return tuple(
        None if length is None or first is None or count is None else max(0, min(count, length - first))
        for length, first, count in zip(dims, start, size, strict=True)
    )


@op("SparseSlice")
def sparse_slice(indices: Indices, values: Array, shape: Static, start: Static, size: Static) -> list[Array]:
    """The entries within a box, with indices that count from its corner."""
    lengths = vector(sliced_dims(as_tuple(shape), as_tuple(start), as_tuple(size)))
    inside = np.ones(len(indices), bool)
    for column, first, length in zip(indices.T, as_tuple(start), lengths, strict=True):
        inside &= (column >= first) & (column < first + length)
    return [indices.compress(inside, 0) - vector(start), values[inside], lengths]


@sparse_slice.shape_rule
def sparse_slice_shape(
    indices: TensorType, values: TensorType, shape: Partial, start: Partial, size: Partial
) -> list[TensorType]:
    sliced_dims(shapes.as_dims(shape), shapes.as_dims(start, "start"), shapes.as_dims(size, "size"))
    return sparse_type(values.dtype, None, layout(indices, values, shape)[1])


@sparse_slice.gradient_for("values")
def sparse_slice_gradient(dy: list[Tensor], indices: Tensor, shape: Static, start: Static, size: Static) -> Tensor:
    return moved_back(dy[1], sparse_slice.results(indices, entry_numbers(indices), shape, start, size)[1], indices)


def split_dims(dims: Dims, axis: int | None, count: int) -> list[Dims]:
    """The shape of each piece. If they cannot be equal, the first ones are longer by one."""
    if count < 1:
        raise OperandError(f"num_split must be positive, got {count}")
    if dims is None or axis is None:
        return [dims and (None,) * len(dims)] * count
    length = dims[shapes.normalize_axis(axis, len(dims))]
    if length is not None and count > length:
        raise OperandError(f"num_split must be at most the length of the axis, {length}, got {count}")
    return [replaced(dims, axis, length and length // count + (at < length % count)) for at in range(count)]


@op("SparseSplit")
def sparse_split(axis: Static, indices: Indices, values: Array, shape: Static, *, num_split: int) -> list[Array]:
    """Pieces along an axis: the indices of each, then the values of each, then the shape of each."""
    check_bounds(indices, shape)
    pieces = list(map(vector, split_dims(shape, axis, num_split)))
    starts = np.cumsum([0, *(piece[axis] for piece in pieces[:-1])])
    owners = np.searchsorted(starts, indices[:, axis], "right") - 1
    order = np.argsort(owners, kind="stable")
    within = indices.take(order, 0)
    within[:, axis] -= starts[owners[order]]
    cuts = np.cumsum(np.bincount(owners, minlength=num_split))[:-1]
    return [*np.split(within, cuts), *np.split(values[order], cuts), *pieces]


@sparse_split.shape_rule
def sparse_split_shape(
    axis: Partial, indices: TensorType, values: TensorType, shape: Partial, *, num_split: int
) -> list[TensorType]:
    split_dims(shapes.as_dims(shape), as_scalar(axis, "axis"), num_split)
    types = sparse_type(values.dtype, None, layout(indices, values, shape)[1])
    return [part for part in types for _ in range(num_split)]


@sparse_split.gradient_for("values")
def sparse_split_gradient(dy: list[Tensor], axis: Static, indices: Tensor, shape: Static, num_split: int) -> Tensor:
    moved = sparse_split.results(axis, indices, entry_numbers(indices), shape, num_split=num_split)
    return moved_back(concat(dy[num_split:-num_split], 0), concat(moved[num_split:-num_split], 0), indices)


@op("SparseFillEmptyRows")
def sparse_fill_empty_rows(indices: Indices, values: Array, shape: Static, default: Array) -> list[Array]:
    """The entries by row, with `default` starting each empty one; which those were; and where each entry went."""
    check_indices(indices[:, 0], shape[0], "the rows of indices")
    is_empty = np.ones(shape[0], bool)
    is_empty[indices[:, 0]] = False
    added = np.zeros((np.count_nonzero(is_empty), len(shape)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    joined = np.concatenate([indices, added])
    order = np.argsort(joined[:, 0], kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    filled = np.concatenate([values, np.broadcast_to(default, len(added))])
    return [joined.take(order, 0), filled[order], is_empty, places[: len(indices)]]


@sparse_fill_empty_rows.shape_rule
def sparse_fill_empty_rows_shape(
    indices: TensorType, values: TensorType, shape: Partial, default: TensorType
) -> list[TensorType]:
    count, rank = layout(indices, values, shape)
    shapes.with_rank(default.dims, 0, "default_value")
    if isinstance(shape, int) or rank == 0:
        raise OperandError("the dense shape must be a vector with a length for one axis or more")
    flags = TensorType(dtypes.bool_, (shape and shape[0],))
    return [*sparse_type(values.dtype, None, rank)[:2], flags, TensorType(dtypes.int64, (count,))]


@sparse_fill_empty_rows.gradient_for("values")
def kept_values_gradient(dy: list[Tensor], result: list[Tensor]) -> Tensor:
    return gather(dy[1], result[3], 0)


@sparse_fill_empty_rows.gradient_for("default")
def filler_gradient(dy: list[Tensor], result: list[Tensor]) -> Tensor:
    segments = sparse_to_dense(result[3], shape_of(dy[1]), convert(-1), convert(0), validate_indices=False)
    return unsorted_segment_sum(dy[1], segments, 1)[0]
