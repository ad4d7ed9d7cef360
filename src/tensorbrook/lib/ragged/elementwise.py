"""Functions of ragged tensors that keep their rows and work on their flat values, and Python's operators."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, errors, nest
from tensorbrook.core.operators import Operators
from tensorbrook.core.overloads import Family, overload
from tensorbrook.lib import arrays, creation, debugging, indexing, layers, random
from tensorbrook.lib.math import arithmetic
from tensorbrook.lib.math import elementwise as comparisons
from tensorbrook.lib.ragged.broadcasting import broadcast
from tensorbrook.lib.ragged.counts import typed
from tensorbrook.lib.ragged.rows import alike, coordinates, require_same_rows
from tensorbrook.lib.ragged.tensor import (
    RaggedTensor,
    as_tensor_or_ragged,
    assemble,
    flat_values_of,
    partitions_of,
    splits_dtype,
)


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`op`, applied with each ragged argument replaced by its flat values, under the rows that those must all share."""
    ragged = [x for x in nest.flatten((args, kwargs)) if isinstance(x, RaggedTensor)]
    if not ragged:
        return op(*args, **kwargs)
    splits_dtype(*ragged)
    counts = {count for x in ragged if (count := x.flat_values.shape[0]) is not None}
    if len(counts) > 1:
        raise ValueError(f"The ragged arguments' flat_values must all have the same length, got {sorted(counts)}")
    for other in ragged[1:]:
        require_same_rows(partitions_of(ragged[0]), partitions_of(other), "The arguments")
    args, kwargs = nest.map_structure(flat_values_of, (args, kwargs))
    result = as_tensor_or_ragged(op(*args, **kwargs))
    if counts and not result.shape[:1].is_compatible_with([*counts]):
        raise ValueError(f"`op` must keep the number of values, {counts.pop()}, but returned shape {result.shape}")
    return assemble(result, partitions_of(ragged[0]))


def _positional(function: Any, count: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """`args`, extended from `kwargs` to include the first `count` parameters."""
    names = list(inspect.signature(function).parameters)[len(args) : count] if len(args) < count else []
    return *args, *map(kwargs.pop, names)


@overload(RaggedTensor, Family.UNARY)
def _unary(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    x, *rest = _positional(function, 1, args, kwargs)
    if not isinstance(x, RaggedTensor):
        return NotImplemented
    return assemble(function(x.flat_values, *rest, **kwargs), partitions_of(x))


@overload(RaggedTensor, Family.BINARY)
def _binary(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    x, y, *rest = _positional(function, 2, args, kwargs)
    if not isinstance(x, RaggedTensor) and not isinstance(y, RaggedTensor):
        return NotImplemented
    partitions, flat = broadcast(*alike(x, y))
    return assemble(function(*flat, *rest, **kwargs), partitions)


def _assertion(function: Callable[..., Any], /, x: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(x, RaggedTensor) and not isinstance(y, RaggedTensor):
        return NotImplemented
    return function(*broadcast(*alike(x, y))[1], *args, **kwargs)


for _relation in ("equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"):
    _check = getattr(debugging, f"assert_{_relation}")
    overload(RaggedTensor, _check)(functools.partial(_assertion, _check))


@overload(RaggedTensor, indexing.where)
def _where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    if x is not None:
        partitions, flat = broadcast(as_tensor_or_ragged(condition), *alike(x, y))
        return assemble(indexing.where(flat[0], flat[1], flat[2]), partitions)
    found = indexing.where(condition.flat_values)
    outer = typed(arrays.stack(coordinates(partitions_of(condition)), 1), dtypes.int64)
    return arrays.concat([indexing.gather(outer, found[:, 0]), found[:, 1:]], 1)


@overload(RaggedTensor, arithmetic.add_n)
def _add_n(inputs: Any, name: str | None = None) -> Any:
    return map_flat_values(arithmetic.add_n, list(inputs))


@overload(RaggedTensor, arithmetic.scalar_mul)
def _scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    return _unary(functools.partial(arithmetic.scalar_mul, scalar), x)


@overload(RaggedTensor, random.dropout)
def _dropout(x: Any, rate: Any, noise_shape: Any = None, seed: Any = None, name: str | None = None) -> Any:
    if noise_shape is not None:
        raise ValueError("`noise_shape` is not supported for a RaggedTensor")
    return _unary(random.dropout, x, rate, seed=seed)


@overload(RaggedTensor, random.stateless_dropout)
def _stateless_dropout(
    x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None, name: str | None = None
) -> Any:
    if noise_shape is not None:
        raise ValueError("`noise_shape` is not supported for a RaggedTensor")
    return _unary(random.stateless_dropout, x, rate, seed, rng_alg)


@overload(RaggedTensor, layers.embedding_lookup)
def _embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    if not isinstance(ids, RaggedTensor):
        return NotImplemented
    return ids.with_flat_values(layers.embedding_lookup(params, ids.flat_values, max_norm))


@overload(RaggedTensor, creation.one_hot)
def _one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    if not isinstance(indices, RaggedTensor):
        return NotImplemented
    if axis is not None and axis >= 0:
        if axis <= indices.ragged_rank:
            raise ValueError(f"axis ({axis}) must be greater than the ragged rank ({indices.ragged_rank})")
        axis -= indices.ragged_rank
    return indices.with_flat_values(creation.one_hot(indices.flat_values, depth, on_value, off_value, axis, dtype))


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: (_unary if len(operands) == 1 else _binary)(function, *operands)


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda y, x: _binary(function, x, y)


def _equality(function: Callable[..., Any], when_unlike: bool) -> Callable[..., Any]:
    """As with dense tensors, shapes that do not broadcast get one answer."""

    def method(x: Any, y: Any, name: str | None = None) -> Any:
        if y is None:
            return when_unlike
        try:
            return _binary(function, x, y)
        except (errors.InvalidArgumentError, ValueError):
            return when_unlike

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(RaggedTensor, f"__r{_name}__", _reflected(getattr(operator, f"__{_name}__")))
    setattr(RaggedTensor, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
for _name in ("neg", "abs", "invert", "lt", "le", "gt", "ge"):
    setattr(RaggedTensor, f"__{_name}__", _forward(getattr(operator, f"__{_name}__")))
for _name, _function in (("eq", comparisons.equal), ("ne", comparisons.not_equal)):
    _method = _equality(_function, when_unlike=_name == "ne")
    setattr(RaggedTensor, f"__{_name}__", overload(RaggedTensor, getattr(Operators, f"__{_name}__"))(_method))
