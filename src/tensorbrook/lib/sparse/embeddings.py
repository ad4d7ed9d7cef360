"""Sums of chosen rows of a table, for each of several segments. Each is a product with a sparse matrix."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, debugging, indexing
from tensorbrook.lib.layers import embedding_lookup
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.sparse.arranging import reshape
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops.arithmetic import div_no_nan
from tensorbrook.ops.comparison import maximum, select
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.powers import sqrt
from tensorbrook.ops.reductions import max_, prod
from tensorbrook.ops.scattering import unsorted_segment_sum
from tensorbrook.ops.sparse.entries import as_int64, entry_numbers
from tensorbrook.ops.sparse.products import sparse_dense_matmul
from tensorbrook.ops.statics import joined, product

_COMBINERS = ("sum", "mean", "sqrtn")


def _combine(table: Tensor, picks: Tensor, segments: Tensor, weights: Any, count: Tensor, combiner: str) -> Tensor:
    """For each of `count` segments, the weighted sum of the rows that it picks, scaled as `combiner` says."""
    wide = dtypes.float32 if table.dtype in dtypes.HALVES else table.dtype
    weights = creation.ones_like(picks, wide) if weights is None else cast(weights, wide)
    shape = shape_of(table)
    matrix = arrays.reshape(cast(table, wide), [shape[0], product(shape[1:])])
    indices = arrays.stack([segments, picks], 1)
    sums = sparse_dense_matmul(indices, weights, arrays.stack([count, as_int64(shape[0])]), matrix)
    if combiner != "sum":
        totals = unsorted_segment_sum(weights if combiner == "mean" else weights * weights, segments, count)[:, None]
        if combiner == "sqrtn":  # whose slope at zero is infinite
            totals = select(totals == 0, totals, sqrt(select(totals == 0, convert(1, wide), totals)))
        sums = div_no_nan(sums, totals)
    return arrays.reshape(cast(sums, table.dtype), joined([arrays.shape(sums)[0]], shape[1:]))


def _segment_count(segments: Tensor) -> Tensor:
    return maximum(max_(segments, 0) + 1, 0)


def _over_segments(
    combiner: str, data: Any, indices: Any, segment_ids: Any, num_segments: Any, sparse_gradient: bool
) -> Tensor:
    picks, segments = (arrays.ensure_shape(as_int64(x), [None]) for x in (indices, segment_ids))
    debugging.assert_less_equal(segments[:-1], segments[1:], "segment_ids must be sorted.")
    count = _segment_count(segments) if num_segments is None else as_int64(num_segments)
    if sparse_gradient:
        return _combine(indexing.gather(data, picks), entry_numbers(picks), segments, None, count, combiner)
    return _combine(convert(data), picks, segments, None, count, combiner)


@names_result
def segment_sum(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Row i is the sum of the rows of `data` at the `indices` whose segment id is i. The ids must be sorted."""
    return _over_segments("sum", data, indices, segment_ids, num_segments, sparse_gradient)


@names_result
def segment_mean(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """As `segment_sum`, over the number of rows in each segment."""
    return _over_segments("mean", data, indices, segment_ids, num_segments, sparse_gradient)


@names_result
def segment_sqrt_n(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """As `segment_sum`, over the square root of the number of rows in each segment."""
    return _over_segments("sqrtn", data, indices, segment_ids, num_segments, sparse_gradient)


def as_entries(x: Any, what: str) -> SparseTensor:
    """Sparse or ragged ids or weights, as a sparse tensor."""
    if isinstance(x, CompositeTensor) and hasattr(x, "to_sparse"):
        x = x.to_sparse()
    if not isinstance(x, SparseTensor):
        raise TypeError(f"`{what}` must be a SparseTensor or a RaggedTensor, got {type(x).__name__}")
    return x


def _weights_of(ids: SparseTensor, weights: Any, what: str) -> Tensor | None:
    if weights is None:
        return None
    values = as_entries(weights, what).values
    ids.values.shape.assert_is_compatible_with(values.shape)
    return values


def _checked_combiner(combiner: str | None) -> str:
    if combiner not in (None, *_COMBINERS):
        raise ValueError(f"`combiner` must be one of {', '.join(_COMBINERS)}; got {combiner!r}")
    return combiner or "mean"


@names_result
def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """For each row of `sp_ids` up to the last that has any, the weighted "sum", "mean" or "sqrtn" of its embeddings.

    The gradient for `params` is sparse, and the lookup is the same with or without `allow_fast_lookup`.
    """
    combiner, ids = _checked_combiner(combiner), as_entries(sp_ids, "sp_ids")
    weights, segments = _weights_of(ids, sp_weights, "sp_weights"), ids.indices[:, 0]
    rows = embedding_lookup(params, ids.values, max_norm)
    return _combine(rows, entry_numbers(segments), segments, weights, _segment_count(segments), combiner)


@names_result
def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """As `embedding_lookup_sparse`, for every row along the last axis of `sparse_ids`.

    Negative ids are left out and so, unless `combiner` is "sum", are weights that are not positive. A row with nothing
    left gives the embedding of `default_id`, or else zeros.
    """
    if embedding_weights is None:
        raise ValueError("`embedding_weights` must be a tensor, a variable or a list of shards, got None")
    combiner, ids = _checked_combiner(combiner), as_entries(sparse_ids, "sparse_ids")
    weights, shape = _weights_of(ids, sparse_weights, "sparse_weights"), ids.parts[2]
    count = prod(shape[:-1], 0)
    segments = (ids if ids.shape.rank == 2 else reshape(ids, [count, shape[-1]])).indices[:, 0]
    is_kept = ids.values >= 0 if weights is None or combiner == "sum" else (ids.values >= 0) & (weights > 0)
    # What is left out goes to a spare segment, so that no shape depends on the ids, and the lookup can compile.
    segments = select(is_kept, segments, count)
    rows = embedding_lookup(embedding_weights, select(is_kept, ids.values, convert(0, ids.dtype)), max_norm)
    weights = None if weights is None else select(is_kept, weights, convert(0, weights.dtype))
    result = _combine(rows, entry_numbers(segments), segments, weights, count + 1, combiner)[:-1]
    if default_id is not None:
        is_empty = unsorted_segment_sum(creation.ones_like(segments), segments, count + 1)[:-1] == 0
        spread = arrays.concat([[-1], creation.ones_like(arrays.shape(result)[1:])], 0)
        default = embedding_lookup(embedding_weights, [default_id], max_norm)
        result = select(arrays.reshape(is_empty, spread), default, result)
    return arrays.reshape(result, joined(shape[:-1], shape_of(result)[1:]))
