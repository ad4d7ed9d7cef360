"""Counting values, from or into a sparse tensor."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, debugging, indexing
from tensorbrook.lib.math import counting
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.sparse.tensor import SparseTensor, is_sparse, values_like
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.reductions import max_
from tensorbrook.ops.sparse.densifying import sparse_dense_add
from tensorbrook.ops.sparse.reductions import sparse_sum_sparse


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each number occurs, or its total weight, as a sparse tensor: in all, or in each row if `axis` is -1.

    `values` may be dense, sparse or ragged. Numbers from `maxlength` up are left out.
    """
    if weights is not None and binary_output:
        raise ValueError("`binary_output` and `weights` cannot be given together")
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` must be 0 or -1, got {axis}")
    x = _every_entry(values)
    if not x.dtype.is_integer:
        raise TypeError(f"The values to count must be integers, got {x.dtype.name}")
    numbers = cast(x.values, dtypes.int64)
    debugging.assert_non_negative(numbers, "The values to count must not be negative.")
    length = maximum(max_(numbers, 0) + 1, minlength or 1) if maxlength is None else maxlength
    terms = creation.ones_like(x.values) if weights is None else values_like(x, _every_entry(weights), "weights")
    positions, terms, shape = _bins(x, numbers, terms, length, by_row=axis == -1)
    indices, totals, _ = sparse_sum_sparse.results(positions, terms, shape, (), name=name)
    return SparseTensor(indices, creation.ones_like(totals) if binary_output else totals, shape)


def _every_entry(x: Any) -> SparseTensor:
    """A sparse tensor with an entry for each element that `x` has, zeros included."""
    if is_sparse(x):
        return SparseTensor.from_value(x)
    if isinstance(x, CompositeTensor):
        return x.to_sparse()  # type: ignore[attr-defined, no-any-return]
    x = convert(x)
    indices = indexing.where(creation.ones_like(x, dtypes.bool_))
    return SparseTensor(indices, arrays.reshape(x, [-1]), arrays.shape(x, dtypes.int64))


def _bins(x: SparseTensor, numbers: Tensor, terms: Tensor, length: Any, *, by_row: bool) -> tuple[Tensor, ...]:
    """The position and weight of each number below `length`, and the shape of the counts."""
    length, leading = cast(length, dtypes.int64), int(by_row)  # a vector has no rows, and higher ranks only the first
    positions = arrays.concat([x.indices[:, :-1][:, :leading], numbers[:, None]], 1)
    kept = indexing.where(numbers < length)[:, 0]
    shape = arrays.concat([x.parts[2][:-1][:leading], [length]], 0)
    return indexing.gather(positions, kept), indexing.gather(terms, kept), shape


def dense_bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """`tf.math.bincount` of the entries of a sparse tensor. The zeros that it leaves out are not counted."""
    if not isinstance(arr, SparseTensor):
        raise TypeError("`weights` can be sparse only if `arr` is")
    weights = None if weights is None else values_like(arr, weights, "weights")
    overall = counting.bincount(arr.values, weights, minlength, maxlength, dtype, name, axis, binary_output)
    if axis != -1:
        return overall
    numbers = cast(arr.values, dtypes.int64)
    terms = creation.ones_like(numbers, dtype) if weights is None else weights
    positions, terms, shape = _bins(arr, numbers, terms, arrays.size(overall), by_row=True)
    counts = sparse_dense_add(positions, terms, shape, creation.zeros(shape, terms.dtype))
    return convert(cast(counts > 0, dtype)) if binary_output else counts
