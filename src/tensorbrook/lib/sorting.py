"""Sorting, and searching what is sorted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.arrays import reverse
from tensorbrook.lib.indexing import known_int
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import ranking, searching, shaping
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import product


def _sorted(values: Any, axis: Any, direction: str, name: str | None) -> tuple[Tensor, Tensor]:
    """The values in order, and the indices that they had. Equal values keep their order."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"`direction` must be ASCENDING or DESCENDING, got {direction!r}")
    values, axis = convert(values), known_int(axis, "axis")
    if values.dims is not None and not -len(values.dims) <= axis < len(values.dims):
        raise ValueError(f"`axis` must be an axis of shape {values.shape}, got {axis}")
    if axis != -1 and axis + 1 != values.ndim:
        swap = _swap_with_last(values, axis)
        ordered, indices = _sorted(shaping.transpose(values, swap), -1, direction, name)
        return shaping.transpose(ordered, swap), shaping.transpose(indices, swap)
    length = shape_of(values)[-1]
    if direction == "DESCENDING":
        ordered, indices = ranking.top_k.results(values, length, name=name)
        return ordered, indices
    # Negating would overflow integers. Reversing both before and after keeps equal values in order.
    ordered, indices = ranking.top_k.results(reverse(values, [-1]), length, name=name)
    return reverse(ordered, [-1]), length - 1 - reverse(indices, [-1])


def _swap_with_last(x: Tensor, axis: int) -> Any:
    if x.dims is None:
        rank = shaping.rank(x)
        axes, chosen = late.range_(0, rank, 1), axis % rank
        return late.select(axes == chosen, rank - 1, late.select(axes == rank - 1, chosen, axes))
    swap = list(range(len(x.dims)))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return swap


@names_result
def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """`values` in order along an axis."""
    return _sorted(values, axis, direction, name)[0]


@names_result
def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The indices that put `values` in order along an axis. The order is always stable."""
    return _sorted(values, axis, direction, name)[1]


@names_result
def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Where each value would go in its row of `sorted_sequence`: before its equals ("left") or after ("right")."""
    if side not in ("left", "right"):
        raise ValueError(f"`side` must be 'left' or 'right', got {side!r}")
    sequence = convert(sorted_sequence)
    values = convert(values, hint=sequence.dtype)
    search = searching.lower_bound if side == "left" else searching.upper_bound
    found = search(_as_matrix(sequence), _as_matrix(values), out_type=dtypes.as_dtype(out_type), name=name)
    return shaping.reshape(found, shape_of(values))


def _as_matrix(x: Tensor) -> Tensor:
    if x.dims == ():
        raise ValueError("`sorted_sequence` and `values` must have rank 1 or more, got a scalar")
    shape = shape_of(x)
    return shaping.reshape(x, [product(shape[:-1]), shape[-1]])


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The permutation `y` for which `y[x[i]]` is `i`."""
    return shaping.invert_permutation(x, name=name)


class ApproxTopK(NamedTuple):
    """The result of `approx_top_k`."""

    values: Tensor
    indices: Tensor


def approx_top_k(
    input: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> ApproxTopK:
    """The `k` largest or smallest floats along an axis, and their indices. They are exact, which meets any recall."""
    x = convert(input)
    if not x.dtype.is_floating:
        raise TypeError(f"The input must be floats, got {x.dtype.name}")
    if not 0 < recall_target <= 1:
        raise ValueError(f"`recall_target` must be in (0, 1], got {recall_target}")
    swap = _swap_with_last(x, reduction_dimension)
    values, indices = ranking.top_k.results(shaping.transpose(x if is_max_k else -x, swap), k)
    return ApproxTopK(
        shaping.transpose(values if is_max_k else -values, swap, name=name), shaping.transpose(indices, swap)
    )


def _approx_k(is_max_k: bool) -> Callable[..., ApproxTopK]:
    def function(
        operand: Any,
        k: int,
        reduction_dimension: int = -1,
        recall_target: float = 0.95,
        reduction_input_size_override: int = -1,
        aggregate_to_topk: bool = True,
        name: str | None = None,
    ) -> ApproxTopK:
        options = recall_target, is_max_k, reduction_input_size_override, aggregate_to_topk
        return approx_top_k(operand, k, reduction_dimension, *options, name)

    function.__name__ = "approx_max_k" if is_max_k else "approx_min_k"
    function.__doc__ = f"The `k` {'largest' if is_max_k else 'smallest'} floats along an axis, and their indices."
    return function


approx_max_k, approx_min_k = _approx_k(True), _approx_k(False)
