"""`tf.matmul` with ragged operands."""

from __future__ import annotations

from typing import Any

from tensorbrook.control.functional import map_fn
from tensorbrook.core.overloads import overload
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.products import matmul
from tensorbrook.lib.ragged.counts import require
from tensorbrook.lib.ragged.padded import longest
from tensorbrook.lib.ragged.rows import alike, rank_of, require_same_rows
from tensorbrook.lib.ragged.tensor import RaggedTensor, RaggedTensorSpec, deepened, partitions_of, splits_dtype


def _as_matrix(x: Any) -> Tensor:
    if isinstance(x, RaggedTensor):
        require(x.row_lengths() == longest(x._row_partition), "the matrices of a product must not be ragged")
        return x.to_tensor()
    return x  # type: ignore[no-any-return]


@overload(RaggedTensor, matmul)
def _matmul(a: Any, b: Any, transpose_a: bool, transpose_b: bool) -> Any:
    """The matrices of a batch may differ in shape, but each must be a whole matrix."""
    a, b = alike(a, b)
    rank, dtype = rank_of(a), splits_dtype(a, b)
    if rank == rank_of(b) == 2:
        return matmul(_as_matrix(a), _as_matrix(b), transpose_a, transpose_b)
    if rank > 2 and rank_of(b) == 2 and not transpose_a and partitions_of(a) and rank_of(a.flat_values) > 1:
        return a.with_flat_values(matmul(a.flat_values, _as_matrix(b), transpose_b=transpose_b))
    if rank != rank_of(b):
        raise ValueError(f"Ragged operands of matmul must have the same rank, got shapes {a.shape} and {b.shape}")
    if rank > 3:
        a, b = deepened(a, 1, dtype), deepened(b, 1, dtype)
        require_same_rows(partitions_of(a)[:1], partitions_of(b)[:1], "The batch axes")
        return a.with_values(matmul(a.values, b.values, transpose_a, transpose_b))
    columns = b.shape[1 if transpose_b else 2]
    spec = RaggedTensorSpec([None, columns], a.dtype, int(columns is None), dtype)

    def product(pair: tuple[Any, Any]) -> Any:
        return deepened(matmul(pair[0], pair[1], transpose_a, transpose_b), spec.ragged_rank, dtype)

    return map_fn(product, (a, b), fn_output_signature=spec)
