"""The edit distance between sequences, each of which is the entries along the last axis of a sparse tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.sparse.densifying import offsets
from tensorbrook.ops.sparse.entries import check_order, layout, sort_keys


def _starts(lengths: NDArray) -> NDArray:
    return np.cumsum(lengths) - lengths  # type: ignore[no-any-return]


def _levenshtein(a: NDArray, a_lengths: NDArray, b: NDArray, b_lengths: NDArray) -> NDArray:
    """For each pair of sequences, which lie end to end in `a` and `b`.

    One vector holds the current row of every pair's table. The tallest come first, so a step works on a prefix.
    """
    order = np.argsort(-a_lengths, kind="stable")
    widths = b_lengths[order] + 1
    ends, pair = np.cumsum(widths), np.repeat(np.arange(len(order)), widths)
    column = np.arange(len(pair)) - _starts(widths)[pair]
    a_start = _starts(a_lengths)[order][pair]
    b_item = (
        b.take(_starts(b_lengths)[order][pair] + column - 1, mode="clip") if b.size else np.zeros(len(pair), b.dtype)
    )
    # Less this, an insertion costs nothing and each pair lies below the last, so one running minimum serves them all.
    ramp = column + pair * (len(a) + 2 * len(b) + 2)
    row = column.copy()
    for step, active in enumerate(np.searchsorted(-a_lengths[order], -np.arange(a_lengths.max(initial=0)))):
        end = ends[active - 1]
        replacing = np.roll(row[:end], 1) + (a[a_start[:end] + step] != b_item[:end])
        best = np.where(column[:end] == 0, step + 1, np.minimum(row[:end] + 1, replacing))
        row[:end] = np.minimum.accumulate(best - ramp[:end]) + ramp[:end]
    distances: NDArray = row[ends - 1]
    return distances[np.argsort(order)]


@op("EditDistance")
def edit_distance(
    indices: Indices,
    values: Array,
    shape: Static,
    truth_indices: Indices,
    truth_values: Array,
    truth_shape: Static,
    *,
    normalize: bool = True,
) -> Array:
    """How many insertions, deletions and replacements make each sequence its truth; or that over the truth's length."""
    batch = tuple(map(max, shape[:-1], truth_shape[:-1]))
    lengths = []
    for part in (indices, truth_indices):
        check_order(part, sort_keys(part))
        lengths.append(np.bincount(offsets(part[:, :-1], batch), minlength=math.prod(batch)))
    distances = _levenshtein(values, lengths[0], truth_values, lengths[1])
    return (np.where(distances, distances / lengths[1], 0) if normalize else distances).reshape(batch)


@edit_distance.shape_rule
def edit_distance_shape(*operands: Any, normalize: bool) -> TensorType:
    layout(*operands[:3])
    layout(*operands[3:])
    dims, truth = shapes.as_dims(operands[2]), shapes.as_dims(operands[5])
    if dims is None or truth is None:
        return TensorType(dtypes.float32, None)
    shapes.require_rank_at_least(dims, 2, "the hypothesis")
    pairs = zip(dims[:-1], shapes.with_rank(truth, len(dims), "the truth")[:-1], strict=True)
    return TensorType(dtypes.float32, tuple(None if a is None or b is None else max(a, b) for a, b in pairs))


edit_distance.no_gradient()
