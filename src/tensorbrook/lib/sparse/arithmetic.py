"""Sums, products and reductions of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, debugging, indexing
from tensorbrook.lib.sparse.arranging import known
from tensorbrook.lib.sparse.tensor import SparseTensor, as_sparse, is_sparse, shaped, values_like
from tensorbrook.ops.families import conjugated
from tensorbrook.ops.reductions import sum_
from tensorbrook.ops.sparse import densifying, distances, merging, products, reductions


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """The sum, which is dense if either operand is.

    Where two sparse operands both have an entry, their sum gets none if its magnitude is less than `threshold`.
    """
    if not is_sparse(a) and not is_sparse(b):
        raise TypeError("One operand or both must be sparse. For two dense ones, use tf.add.")
    if not is_sparse(a) or not is_sparse(b):
        sparse, dense = (a, b) if is_sparse(a) else (b, a)
        return densifying.sparse_dense_add(*as_sparse(sparse).parts, dense)
    return _merged(merging.sparse_add, a, b, convert(threshold, as_sparse(a).dtype.real_dtype))


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The greater of each pair of elements of two sparse tensors of one shape."""
    return _merged(merging.sparse_maximum, sp_a, sp_b, name=name)


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The lesser of each pair of elements of two sparse tensors of one shape."""
    return _merged(merging.sparse_minimum, sp_a, sp_b, name=name)


def _merged(op: Op, a: Any, b: Any, *others: Tensor, name: str | None = None) -> SparseTensor:
    a, b = as_sparse(a), as_sparse(b)
    indices, values, *_ = op.results(*a.parts, *b.parts, *others, name=name)
    return shaped(indices, values, a.dense_shape, shapes.merge(a.dims, b.dims))


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Call `op` with each sparse argument's values, and put its result at the indices that they must all share."""
    first = next((x for x in nest.flatten((args, kwargs)) if isinstance(x, SparseTensor)), None)
    if first is None:
        raise ValueError("`map_values` needs a SparseTensor among the arguments")
    args, kwargs = nest.map_structure(
        lambda x: values_like(first, x, "each sparse argument") if isinstance(x, SparseTensor) else x, (args, kwargs)
    )
    return first.with_values(op(*args, **kwargs))


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of two matrices, one of which is sparse. An adjoint is a conjugated transpose."""
    if is_sparse(b) and not is_sparse(sp_a):
        adjoint = sparse_dense_matmul(b, sp_a, adjoint_a=not adjoint_b, adjoint_b=not adjoint_a)
        return arrays.transpose(conjugated(adjoint), (1, 0), name=name)
    return products.sparse_dense_matmul(
        *as_sparse(sp_a).parts, b, adjoint_a=bool(adjoint_a), adjoint_b=bool(adjoint_b), name=name
    )


def sampled_addmm(
    indices: Any,
    values: Any,
    dense_shape: Any,
    mat1: Any,
    mat2: Any,
    beta: Any = 1.0,
    alpha: Any = 1.0,
    output_type: Any = dtypes.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """`alpha * (mat1 @ mat2) + beta * values`, only at `indices`: the indices, the new values and the shape."""
    indices, shape = convert(indices), convert(dense_shape, dtypes.int32)
    values, left, right = (convert(x, dtypes.as_dtype(output_type)) for x in (values, mat1, mat2))
    product = convert([arrays.shape(left)[-2], arrays.shape(right)[-1]])
    if not shapes.compatible(known(shape), known(product)):
        raise ValueError(f"`dense_shape` must be that of the product, {known(product)}, got {known(shape)}")
    debugging.assert_equal(shape, product, "`dense_shape` must be that of the product.")
    batch = len(left.shape) - 2
    rows = indexing.gather(left, indices[..., -2], axis=batch, batch_dims=batch)
    right = arrays.transpose(right, (*range(batch), batch + 1, batch))
    columns = indexing.gather(right, indices[..., -1], axis=batch, batch_dims=batch)
    return indices, sum_(rows * columns, -1) * alpha + values * beta, shape


def reduce_sum(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The sum along some axes, by default all."""
    op = reductions.sparse_sum_sparse if output_is_sparse else reductions.sparse_sum
    return _reduced(op, as_sparse(sp_input), axis, bool(keepdims), name)


def reduce_max(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The greatest entry along some axes, by default all, or zero if there is none. Implied zeros take no part."""
    op = reductions.sparse_max_sparse if output_is_sparse else reductions.sparse_max
    return _reduced(op, as_sparse(sp_input), axis, bool(keepdims), name)


def _reduced(op: Op, x: SparseTensor, axis: Any, keep_dims: bool, name: str | None) -> Any:
    if axis is None:
        axis = creation.range_(arrays.size(x.dense_shape)) if x.dims is None else tuple(range(len(x.dims)))
    parts = op.results(*x.parts, axis, keep_dims=keep_dims, name=name)
    if len(parts) == 1:
        return parts[0]
    return shaped(parts[0], parts[1], parts[2], reductions.reduced_dims(x.dims, known(axis), keep_dims))


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax of the entries along the last axis, as if the other elements were minus infinity."""
    x = as_sparse(sp_input)
    return x.with_values(reductions.sparse_softmax(*x.parts, name=name))


def edit_distance(hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance") -> Tensor:
    """The Levenshtein distance between sequences along the last axis, with `normalize` over the length of `truth`."""
    operands = (*as_sparse(hypothesis).parts, *as_sparse(truth).parts)
    return distances.edit_distance(*operands, normalize=bool(normalize), name=name)
