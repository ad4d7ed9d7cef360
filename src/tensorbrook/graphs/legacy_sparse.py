"""The sparse functions that only TensorFlow 1 has, or that it spelled differently."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.graphs import defaults
from tensorbrook.graphs.legacy import respelled
from tensorbrook.lib import arrays, indexing
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.sparse import arithmetic, arranging, embeddings
from tensorbrook.lib.sparse.tensor import SparseTensor, shaped
from tensorbrook.ops.scans import cumsum
from tensorbrook.ops.sparse import densifying


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A sparse tensor whose parts a session must be fed. A shape that is all known need not be."""
    indices, values, lengths = (name and f"{name}/{part}" for part in ("indices", "values", "shape"))
    given = arranging.known(shape) if isinstance(shape, Tensor) else shape
    if given is not None and not isinstance(given, TensorShape):
        given = [None if dim == -1 else dim for dim in given]
    dims = TensorShape(given).as_dims
    rank = None if dims is None else len(dims)
    if shapes.is_known(dims):
        dense_shape = defaults.placeholder_with_default(convert(dims, dtypes.int64), [rank], lengths)
    else:
        dense_shape = defaults.placeholder(dtypes.int64, [rank], lengths)
    positions = defaults.placeholder(dtypes.int64, [None, rank], indices)
    return shaped(positions, defaults.placeholder(dtype, [None], values), dense_shape, dims)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A dense tensor of `default_value`, but for the values at the indices. One value serves for all."""
    operands = sparse_indices, output_shape, sparse_values, default_value
    return densifying.sparse_to_dense(*operands, validate_indices=bool(validate_indices), name=name)


def _reduction(function: Callable[..., Any], *, output_is_sparse: bool) -> Callable[..., Any]:
    bound = functools.update_wrapper(functools.partial(function, output_is_sparse=output_is_sparse), function)
    return respelled(
        bound, "sp_input axis keepdims reduction_axes keep_dims", reduction_axes="axis", keep_dims="keepdims"
    )


reduce_max, reduce_max_sparse = (_reduction(arithmetic.reduce_max, output_is_sparse=flag) for flag in (False, True))
reduce_sum, reduce_sum_sparse = (_reduction(arithmetic.reduce_sum, output_is_sparse=flag) for flag in (False, True))
add = respelled(arithmetic.add, "a b threshold thresh", thresh="threshold")
split = respelled(arranging.split, "", split_dim="axis")
concat = respelled(
    arranging.concat,
    "axis sp_inputs name expand_nonconcat_dim concat_dim expand_nonconcat_dims",
    concat_dim="axis",
    expand_nonconcat_dim="expand_nonconcat_dims",
)
segment_sum, segment_mean, segment_sqrt_n = (
    respelled(function, "data indices segment_ids name num_segments sparse_gradient")
    for function in (embeddings.segment_sum, embeddings.segment_mean, embeddings.segment_sqrt_n)
)


def _consecutive(ids: Any, shards: Any, partition_strategy: str) -> Any:
    """The ids as rows of the shards end to end. Under "mod" the shards take turns."""
    if partition_strategy not in ("mod", "div"):
        raise ValueError(f'`partition_strategy` must be "mod" or "div", got {partition_strategy!r}')
    if ids is None or partition_strategy == "div" or not isinstance(shards, list | tuple) or len(shards) < 2:
        return ids
    values = cast(ids.values if isinstance(ids, SparseTensor) else ids, dtypes.int64)
    starts = cumsum([arrays.shape(shard, dtypes.int64)[0] for shard in shards], 0, exclusive=True)
    rows = indexing.where(values < 0, values, indexing.gather(starts, values % len(shards)) + values // len(shards))
    return ids.with_values(rows) if isinstance(ids, SparseTensor) else rows


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`tf.nn.embedding_lookup_sparse`, with a choice of how ids are spread over shards."""
    ids = _consecutive(embeddings.as_entries(sp_ids, "sp_ids"), params, partition_strategy)
    return embeddings.embedding_lookup_sparse(params, ids, sp_weights, combiner, max_norm, name, allow_fast_lookup)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`tf.nn.safe_embedding_lookup_sparse`, with a choice of how ids are spread over shards."""
    entries = embeddings.as_entries(sparse_ids, "sparse_ids")
    ids, default = (_consecutive(x, embedding_weights, partition_strategy) for x in (entries, default_id))
    return embeddings.safe_embedding_lookup_sparse(
        embedding_weights, ids, sparse_weights, combiner, default, max_norm, name, allow_fast_lookup
    )
