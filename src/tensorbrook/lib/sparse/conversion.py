"""Making sparse tensors, and making dense ones of them."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, indexing
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.sparse.arranging import reorder
from tensorbrook.lib.sparse.tensor import SparseTensor, as_sparse, is_sparse, shaped
from tensorbrook.ops.comparison import minimum, not_equal
from tensorbrook.ops.sparse.densifying import sparse_to_dense
from tensorbrook.ops.sparse.merging import elements_at
from tensorbrook.ops.sparse.reductions import sparse_sum_sparse


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """A sparse tensor with an entry for each element that is not zero, false or empty."""
    x = convert(tensor)
    indices = indexing.where(not_equal(x, creation.zeros([], x.dtype)))
    if x.dims:
        values = indexing.gather_nd(x, indices, name=name)
    else:  # which may be a scalar
        values = indexing.gather_nd(x[None], arrays.pad(indices, [[0, 0], [1, 0]]), name=name)
    return shaped(indices, values, arrays.shape(x, dtypes.int64), x.dims)


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The dense tensor, with `default_value` or zero where there is no entry.

    With `validate_indices`, the entries must be in row-major order and not repeat.
    """
    indices, values, shape = as_sparse(sp_input).parts
    default = creation.zeros([], values.dtype) if default_value is None else default_value
    return sparse_to_dense(indices, shape, values, default, validate_indices=bool(validate_indices), name=name)


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    """A matrix with ones on its diagonal."""
    rows = cast(num_rows, dtypes.int64)
    columns = rows if num_columns is None else cast(num_columns, dtypes.int64)
    diagonal = creation.range_(minimum(rows, columns))
    return SparseTensor(arrays.stack([diagonal] * 2, 1), creation.ones_like(diagonal, dtype, name), [rows, columns])


def merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """`sp_values`, each moved along the last axis to its id. Lists of ids and of sizes make several axes of that."""
    ids, sizes = ([sp_ids], [vocab_size]) if is_sparse(sp_ids) else (sp_ids, vocab_size)
    if len(ids) != len(sizes):
        raise ValueError(f"There must be a `vocab_size` for each of the {len(ids)} `sp_ids`, got {len(sizes)}")
    indices, _, shape = as_sparse(ids[0]).parts
    columns = [cast(as_sparse(x).values, dtypes.int64)[:, None] for x in ids]
    merged = SparseTensor(
        arrays.concat([indices[:, :-1], *columns], 1),
        as_sparse(sp_values).values,
        arrays.concat([shape[:-1], [cast(size, dtypes.int64) for size in sizes]], 0),
    )
    return merged if already_sorted else reorder(merged, name)


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """Dense bools, whose last axis says which ids each row of `sp_input` has."""
    ids = as_sparse(sp_input)
    flags = ids.with_values(creation.ones_like(ids.values, dtypes.bool_))
    return to_dense(merge(ids, flags, vocab_size, already_sorted=True), validate_indices=False, name=name)


def mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """The slices of `a` whose indices are not among `mask_indices`."""
    indices, masked = convert(a.indices), cast(mask_indices, dtypes.int64)[:, None]
    unwanted, counts, _ = sparse_sum_sparse.results(masked, creation.ones_like(masked[:, 0]), [dtypes.int64.max], ())
    kept = indexing.where(elements_at(cast(indices, dtypes.int64)[:, None], unwanted, counts) == 0)[:, 0]
    return IndexedSlices(indexing.gather(a.values, kept, name=name), indexing.gather(indices, kept), a.dense_shape)


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """`value` as a `SparseTensor` if it is sparse, and otherwise as a tensor."""
    if not is_sparse(value):
        return creation.convert_to_tensor(value, dtype, name=name)
    x = as_sparse(value)
    if dtype is not None and dtypes.as_dtype(dtype) is not x.dtype:
        raise RuntimeError(f"A sparse tensor of dtype {dtypes.as_dtype(dtype).name} was needed, got {x.dtype.name}")
    return x
