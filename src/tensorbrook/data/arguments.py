"""Checking and tracing the arguments of the transformations that need more than a line for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.convert import convert, first_tensor, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.data import elements
from tensorbrook.data.functions import Traced, is_debugging, trace
from tensorbrook.data.generators import flatten_up_to
from tensorbrook.data.ops import Operand, scalar
from tensorbrook.data.shuffling import Seeds
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.seeds import get_seed

_SEED_LIMIT = 2**31 - 1


def flag(value: Any, name: str) -> Any:
    """A bool as an argument of `make_plan`."""
    return scalar(bool(value) if value is None or type(value) is int else value, name, dtypes.bool_)


def calls(num_parallel_calls: Any) -> Any:
    """How many calls may be made at once, or None for no threads."""
    return None if num_parallel_calls is None or is_debugging() else scalar(num_parallel_calls, "num_parallel_calls")


def batch_dim(size: Any, drops_remainder: Any) -> int | None:
    """The static length of a batch."""
    return size if drops_remainder is True and type(size) is int and size > 0 else None


def seeds(seed: Any, varies: bool) -> Operand:
    """The `Seeds` for this op seed and the global one. Each plan that a graph makes gets its own."""
    given = None if seed is None else scalar(seed, "seed")
    if isinstance(given, Operand):
        first = get_seed(1)[0] or 0
        return Operand(given.tensors, lambda arrays: Seeds(first, int(arrays[0]) % _SEED_LIMIT, varies))
    key, sequence = get_seed(given)
    return Operand([], lambda arrays: Seeds(key or 0, sequence or 0, varies))


def scalar_function(function: Callable[..., Any], specs: Any, name: str, dtype: DType) -> Traced:
    """A predicate, or a function that gives a key or a size."""
    return trace(function, specs, lambda result: scalar_result(result, name, dtype))


def scalar_result(result: Any, name: str, dtype: DType) -> Tensor:
    """What the function `name` returned, which must be a scalar of this dtype."""
    tensor = elements.normalized(result, TensorSpec((), dtype))
    if not isinstance(tensor, Tensor) or tensor.dtype is not dtype or not shapes.compatible(tensor.dims, ()):
        raise ValueError(f"`{name}` must return a scalar tf.{dtype.name} tensor, got {elements.specs_of(tensor)}")
    return tensor


def stepping(function: Callable[..., Any], state_specs: Any, specs: Any, *, has_output: bool) -> tuple[Traced, Any]:
    """A function of a state and an element, traced for specs of the state that hold at every step; and those."""

    def finish(returned: Any) -> Any:
        if has_output and not (isinstance(returned, tuple) and len(returned) == 2):
            raise TypeError(f"`scan_func` must return a pair, the new state and an element; got {type(returned)}")
        return elements.normalized(tuple(returned) if has_output else returned)

    while True:
        traced = trace(function, (state_specs, specs), finish)
        after = traced.specs[0] if has_output else traced.specs
        common = elements.common_specs(state_specs, after, "The initial state and the new state")
        if common == state_specs:
            return traced, state_specs
        state_specs = common


def padding(specs: Any, padded_shapes: Any, padding_values: Any) -> tuple[list[Tensor], list[Tensor], Any]:
    """For each tensor of an element, the shape to pad to and the value to pad with; and the specs after padding."""
    leaves = nest.flatten(specs)
    for spec in leaves:
        if not isinstance(spec, TensorSpec):
            raise TypeError(f"`padded_batch` is only for dense tensors, got {spec}. Use `batch` or `ragged_batch`.")
    if padded_shapes is None and any(spec.shape.rank is None for spec in leaves):
        raise ValueError(f"`padded_shapes` is needed for tensors of unknown rank, and the elements are {specs}")
    given = [spec.shape for spec in leaves] if padded_shapes is None else flatten_up_to(specs, padded_shapes)
    is_shared = isinstance(padding_values, list) or not nest.is_nested(padding_values)
    values = [padding_values] * len(leaves) if is_shared else flatten_up_to(specs, padding_values)
    vectors, after = zip(*map(_padded_shape, leaves, given), strict=True)
    return list(vectors), list(map(_padding_value, leaves, values)), nest.pack_sequence_as(specs, after)


def _padded_shape(spec: TensorSpec, shape: Any) -> tuple[Tensor, TensorSpec]:
    vector = shape_vector(shape)
    known = (
        vector.array
        if isinstance(vector, EagerTensor)
        else vector.known
        if isinstance(vector, SymbolicTensor)
        else None
    )
    dims = (
        [None] * len(vector) if known is None else [None if dim is None or dim < 0 else dim for dim in known.tolist()]
    )
    own = spec.shape.as_dims
    if own is not None and (
        len(own) != len(dims) or any(a and b is not None and b < a for a, b in zip(own, dims, strict=True))
    ):
        raise ValueError(f"The padded shape {TensorShape(dims)} is not compatible with the shape {spec.shape}")
    return vector, TensorSpec(dims, spec.dtype)


def shape_vector(shape: Any) -> Tensor:
    """A partly known shape as an int64 vector, with -1 for None."""
    if isinstance(shape, list | tuple | TensorShape):
        shape = [-1 if dim is None else dim for dim in shape]
    elif not is_tensor_like(shape):
        shape = np.atleast_1d(shape)
    vector = convert(shape, hint=None if isinstance(shape, list) and first_tensor(shape) is not None else dtypes.int64)
    if vector.ndim != 1:
        raise ValueError(f"A padded shape must be a vector, got a tensor of shape {vector.shape}")
    if not vector.dtype.is_integer:
        raise TypeError(f"A padded shape must be of integers, got {vector.dtype.name}")
    result: Tensor = cast(vector, dtypes.int64)
    return result


def _padding_value(spec: TensorSpec, value: Any) -> Tensor:
    if value is None:
        value = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    tensor = convert(value, hint=spec.dtype)
    if not shapes.compatible(tensor.dims, ()):
        raise ValueError(f"A padding value must be a scalar, got shape {tensor.shape}")
    if tensor.dtype is not spec.dtype:
        raise TypeError(f"The padding value for {spec.dtype.name} must have that dtype, got {tensor.dtype.name}")
    return tensor
