"""`tf.sets`. A set is the elements along the last axis of a dense or sparse tensor."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.sparse.conversion import convert_to_tensor_or_sparse_tensor
from tensorbrook.lib.sparse.tensor import SparseTensor, as_sparse, shaped
from tensorbrook.ops.sparse import sets


def size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of different members in each set of a sparse tensor."""
    x = as_sparse(a)
    _check_members(x.dtype, x.dtype)
    return sets.set_size(*x.parts, validate_indices=bool(validate_indices))


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members that each pair of sets share, in order."""
    return _operate(a, b, "intersection", validate_indices)


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members of either of each pair of sets, in order."""
    return _operate(a, b, "union", validate_indices)


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """The members of each set of `a` that its partner in `b` lacks, in order; or without `aminusb`, the reverse."""
    return _operate(a, b, "a-b" if aminusb else "b-a", validate_indices)


def _check_members(a: DType, b: DType) -> None:
    if a not in sets.MEMBERS:
        names = ", ".join(sorted(dtype.name for dtype in sets.MEMBERS))
        raise TypeError(f"The dtype of a set must be one of {names}; got {a.name}")
    if a is not b:
        raise TypeError(f"The sets must have the same dtype, got {a.name} and {b.name}")


def _operate(a: Any, b: Any, operation: str, validate: bool) -> SparseTensor:
    a, b = map(convert_to_tensor_or_sparse_tensor, (a, b))
    _check_members(a.dtype, b.dtype)
    if isinstance(b, SparseTensor):
        op, first = (
            (sets.sparse_set_operation, a.parts) if isinstance(a, SparseTensor) else (sets.mixed_set_operation, [a])
        )
        operands = [*first, *b.parts]
    elif isinstance(a, SparseTensor):
        return _operate(b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation), validate)
    else:
        op, operands = sets.dense_set_operation, [a, b]
    indices, values, shape = op.results(*operands, set_operation=operation, validate_indices=bool(validate))
    return shaped(indices, values, shape, a.dims and (*a.dims[:-1], None))
