"""More of `composed`: ops that our own functions never make, but that TensorFlow's saved models hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.shapes import Dims
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, indexing
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.ragged.tensor import RaggedTensor
from tensorbrook.ops import lists, ranking
from tensorbrook.ops.classification import in_top_k
from tensorbrook.ops.gathering import gather_nd, where
from tensorbrook.ops.partitions import unique
from tensorbrook.ops.reductions import any_
from tensorbrook.ops.resources import read_variable
from tensorbrook.ops.sources import placeholder


def to_bool(condition: Tensor) -> Tensor:
    """TensorFlow takes a scalar to be true unless it is zero, and any other tensor unless it is empty."""
    if condition.dims is None:
        nonzero = any_(arrays.reshape(cast(condition, dtypes.bool_), [-1]), 0)
        return nonzero | ((arrays.rank(condition) > 0) & (arrays.size(condition) > 0))
    return arrays.size(condition) > 0 if condition.dims else cast(condition, dtypes.bool_)


def _list_diff(x: Tensor, y: Tensor, *, out_idx: DType) -> list[Tensor]:
    """Numbering the distinct values of `y` first leaves the higher numbers to those that it lacks."""
    numbers, count = unique.results(arrays.concat([y, x], 0))[1], arrays.size(unique.results(y)[0])
    kept = arrays.reshape(where(numbers[arrays.size(y) :] >= count), [-1])
    return [indexing.gather(x, kept), cast(kept, out_idx)]


def _ragged_gather(splits: list[Tensor], values: Tensor, indices: Tensor, *, OUTPUT_RAGGED_RANK: int) -> list[Any]:
    picked: Any = indexing.gather(RaggedTensor.from_nested_row_splits(values, splits, validate=False), indices)
    return [*picked.nested_row_splits, picked.flat_values] if OUTPUT_RAGGED_RANK else [picked]


def _list_scatter(tensor: Tensor, indices: Tensor, element_shape: Tensor, num_elements: Any = 0) -> Tensor:
    blank = lists.tensor_list_reserve(element_shape, late.maximum(num_elements, 0), element_dtype=tensor.dtype)
    return lists.tensor_list_scatter(blank, tensor, indices)


def _list_concat(input_handle: Tensor, *, element_dtype: DType, element_shape: Dims) -> Any:
    shape, leading_dims = lists.as_element_shape(element_shape), np.zeros(0, np.int64)
    return lists.tensor_list_concat.results(input_handle, shape, leading_dims, element_dtype=element_dtype)


def _element_shape(input_handle: Tensor, *, shape_type: DType) -> Tensor:
    element = input_handle.type.element
    shape: Tensor = cast(lists.as_element_shape(element and element.dims), shape_type)
    return shape


COMPOSED_RARITIES: dict[str, Callable[..., Any]] = {
    "DeepCopy": arrays.identity,
    "DestroyResourceOp": lambda resource: None,  # A resource goes with the last thing that uses it.
    "InTopK": lambda predictions, targets, *, k: in_top_k(predictions, targets, k),
    "ListDiff": _list_diff,
    "PlaceholderV2": lambda *, dtype, shape: placeholder(dtype=dtype, shape=shape),
    "RaggedGather": _ragged_gather,
    "ResourceGatherNd": lambda resource, indices: gather_nd(read_variable(resource), indices),
    "TensorListConcat": _list_concat,
    "TensorListElementShape": _element_shape,
    "TensorListScatter": _list_scatter,
    "TensorListScatterV2": _list_scatter,
    "ToBool": to_bool,
    "TopK": lambda input, *, k, sorted: ranking.top_k.results(input, k, sorted=sorted),
}
