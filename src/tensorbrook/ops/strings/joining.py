"""Joining strings: across tensors, along axes, by segment, and into n-grams."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Partial, TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.batching import batch_along
from tensorbrook.ops.families import reduced_axes
from tensorbrook.ops.ragged import check_splits, offsets_of, splits_of
from tensorbrook.ops.rows import check_indices
from tensorbrook.ops.statics import as_scalar, as_tuple
from tensorbrook.ops.strings.elements import STRING, collected, encoded, lengths_of, listed, pieces


@op("StringJoin", STRING)
def string_join(inputs: list[Array], *, separator: str = "") -> Array:
    """Corresponding elements, joined. A scalar goes with every element."""
    shape = max((x.shape for x in inputs), key=len, default=())
    columns = [listed(x) if x.ndim else itertools.repeat(x.item()) for x in inputs] or [[b""]]
    return collected(map(encoded(separator).join, zip(*columns, strict=False)), shape)


@string_join.shape_rule
def string_join_shape(inputs: list[TensorType], *, separator: str) -> TensorType:
    if shaped := [x.dims for x in inputs if x.dims]:
        merge = functools.partial(shapes.merge, what="the shapes of the inputs that are not scalars")
        return TensorType(dtypes.string, functools.reduce(merge, shaped[1:], merge(shaped[0], None)))
    return TensorType(dtypes.string, None if any(x.dims is None for x in inputs) else ())


@op("ReduceJoin", STRING)
def reduce_join(inputs: Array, reduction_indices: Static, *, keep_dims: bool = False, separator: str = "") -> Array:
    """The strings joined along each axis in turn."""
    axes = [axis % inputs.ndim for axis in as_tuple(reduction_indices)]
    kept = [axis for axis in range(inputs.ndim) if axis not in axes]
    shape = tuple(1 if at in axes else dim for at, dim in enumerate(inputs.shape) if keep_dims or at in kept)
    rows = inputs.transpose(kept + axes[::-1]).reshape(math.prod(shape), math.prod(inputs.shape[at] for at in axes))
    return collected(map(encoded(separator).join, rows.tolist()), shape)


@reduce_join.shape_rule
def reduce_join_shape(inputs: TensorType, reduction_indices: Partial, *, keep_dims: bool, separator: str) -> TensorType:
    axes = shapes.as_vector(reduction_indices, "axis")
    if inputs.dims is None or not shapes.is_known(axes):
        return TensorType(dtypes.string, (None,) * len(inputs.dims) if inputs.dims and keep_dims else None)
    reduced = reduced_axes(axes, len(inputs.dims))
    dims = (1 if at in reduced else dim for at, dim in enumerate(inputs.dims) if keep_dims or at not in reduced)
    return TensorType(dtypes.string, tuple(dims))


batch_along(reduce_join, axes=["reduction_indices"])


@op("UnsortedSegmentJoin", STRING)
def unsorted_segment_join(inputs: Array, segment_ids: Indices, num_segments: Static, *, separator: str = "") -> Array:
    """Row i joins, in order, the slices of `inputs` whose id is i. As in TensorFlow, no separator comes first."""
    check_indices(segment_ids, num_segments, "segment_ids")
    inner = inputs.shape[segment_ids.ndim :]
    width = math.prod(inner)
    targets = (segment_ids.reshape(-1, 1).astype(np.int64) * width + np.arange(width)).ravel()
    splits = splits_of(np.bincount(targets, minlength=num_segments * width))
    strings, starts = listed(inputs.ravel()[targets.argsort(stable=True)]), splits[:-1]
    if separator and not all(strings):
        filled = np.append(np.flatnonzero(lengths_of(strings)), len(strings))
        starts = filled[filled.searchsorted(starts)]
    return collected(map(encoded(separator).join, pieces(strings, starts, splits[1:])), (num_segments, *inner))


@unsorted_segment_join.shape_rule
def unsorted_segment_join_shape(
    inputs: TensorType, segment_ids: TensorType, num_segments: Partial, *, separator: str
) -> TensorType:
    count = shapes.as_dims((as_scalar(num_segments, "num_segments"),), "num_segments") or ()
    if inputs.dims is None or segment_ids.dims is None:
        return TensorType(dtypes.string, None)
    rank = len(segment_ids.dims)
    shapes.merge(inputs.dims[:rank], segment_ids.dims, "the leading axes of inputs and the shape of segment_ids")
    return TensorType(dtypes.string, count + inputs.dims[rank:])


def _padded(data: NDArray, splits: NDArray, width: int, left: bytes, right: bytes) -> tuple[NDArray, NDArray]:
    """The rows with `width` pads at each end, and their splits."""
    if not width:
        return data, splits
    wider = splits + 2 * width * np.arange(len(splits))
    tokens = np.empty(wider[-1], object)
    tokens[wider[:-1, None] + np.arange(width)] = left
    tokens[wider[1:, None] - np.arange(1, width + 1)] = right
    tokens[np.arange(len(data)) + (wider - splits + width)[:-1].repeat(np.diff(splits))] = data
    return tokens, wider


@op("StringNGrams", STRING)
def string_ngrams(
    data: Array,
    data_splits: Indices,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Array]:
    """Each row's n-grams of each width in turn, and their row splits. A negative `pad_width` pads fully."""
    check_splits(data_splits, len(data))
    splits, glue, pads = data_splits.astype(np.int64), encoded(separator), (encoded(left_pad), encoded(right_pad))
    lengths = np.diff(splits)
    paddings = [width - 1 if pad_width < 0 else min(pad_width, width - 1) for width in ngram_widths]
    counts = [np.maximum(lengths + (2 * pad - width + 1), 0) for width, pad in zip(ngram_widths, paddings, strict=True)]
    totals = sum(counts, np.zeros_like(lengths))
    is_short = (totals == 0) & (lengths > 0) & preserve_short_sequences
    ngram_splits = splits_of(totals + is_short)
    ngrams, places = np.empty(ngram_splits[-1], object), ngram_splits[:-1]
    if is_short.any():
        tokens, bounds = _padded(data, splits, max(pad_width, 0), *pads)
        rows = pieces(listed(tokens), bounds[:-1][is_short], bounds[1:][is_short])
        ngrams[places[is_short]] = collected(map(glue.join, rows), (len(rows),))
    for width, pad, count in zip(ngram_widths, paddings, counts, strict=True):
        if count.any():
            tokens, bounds = _padded(data, splits, pad, *pads)
            offsets = offsets_of(splits_of(count))
            starts = bounds[:-1].repeat(count) + offsets
            windows = zip(*(listed(tokens[step:][starts]) for step in range(width)), strict=True)
            found = tokens[starts] if width == 1 else collected(map(glue.join, windows), starts.shape)
            ngrams[places.repeat(count) + offsets] = found
            places = places + count
    return [ngrams, ngram_splits]


@string_ngrams.shape_rule
def string_ngrams_shape(
    data: TensorType, data_splits: TensorType, *, ngram_widths: tuple[int, ...], **attrs: Any
) -> list[TensorType]:
    shapes.with_rank(data.dims, 1, "data")
    if min(ngram_widths, default=1) < 1:
        raise OperandError(f"every width must be 1 or more, got {list(ngram_widths)}")
    splits = TensorType(data_splits.dtype, shapes.with_rank(data_splits.dims, 1, "data_splits"))
    return [TensorType(dtypes.string, (None,)), splits]
