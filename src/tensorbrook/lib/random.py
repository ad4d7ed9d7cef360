"""Random tensors. The stateless functions depend on their `seed`, a pair of integers, and on nothing else."""

from __future__ import annotations

import enum
import functools
import numbers
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.op import Op
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.seeds import skip_seed, stream_for
from tensorbrook.ops import joining
from tensorbrook.ops import random as ops
from tensorbrook.ops.comparison import select
from tensorbrook.ops.families import shape_of


def _floats(op: Op, shape: Any, dtype: DType, seed: Any, name: str | None) -> Tensor:
    return op(stream_for(seed, op, dtype), shape, dtype=dtype, name=name)


def stretched(unit: Tensor, minval: Any, maxval: Any) -> Tensor:
    """From [0, 1) to [minval, maxval)."""
    maxval = 1 if maxval is None else maxval
    if isinstance(minval, int) and isinstance(maxval, int) and (minval, maxval) == (0, 1):
        return unit
    low, high = convert(minval, unit.dtype), convert(maxval, unit.dtype)
    return unit * (high - low) + low


def shifted(standard: Tensor, mean: Any, stddev: Any) -> Tensor:
    """From mean 0 and variance 1 to the given ones."""
    return standard * convert(stddev, standard.dtype) + convert(mean, standard.dtype)


def _uniform_dtype(dtype: Any, maxval: Any) -> DType:
    found = as_dtype(dtype)
    if found not in dtypes.FLOATS | dtypes.INDICES:
        raise ValueError(f"Uniform numbers must be floats, int32 or int64; got {found.name}")
    if found.is_integer and maxval is None:
        raise ValueError(f"`maxval` must be given for uniform numbers of dtype {found.name}")
    return found


@names_result
def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: Any = None,
    name: str | None = None,
) -> Tensor:
    """Numbers spread evenly over [minval, maxval). For floats, `maxval` defaults to 1."""
    dtype = _uniform_dtype(dtype, maxval)
    if dtype.is_integer:
        bounds = convert(minval, dtype), convert(maxval, dtype)
        return ops.random_uniform_int(stream_for(seed, ops.random_uniform_int, dtype), shape, *bounds, name=name)
    return stretched(_floats(ops.random_uniform, shape, dtype, seed, name), minval, maxval)


@names_result
def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: Any = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed numbers."""
    return shifted(_floats(ops.random_normal, shape, as_dtype(dtype), seed, name), mean, stddev)


@names_result
def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: Any = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed numbers, drawn again if more than two standard deviations from the mean."""
    return shifted(_floats(ops.truncated_normal, shape, as_dtype(dtype), seed, name), mean, stddev)


def shuffle(value: Any, seed: Any = None, name: str | None = None) -> Tensor:
    """`value` in a random order along its first axis."""
    value = convert(value)
    return ops.random_shuffle(stream_for(seed, ops.random_shuffle, value.dtype), value, name=name)


def _class_dtype(dtype: Any) -> DType:
    found = dtypes.int64 if dtype is None else as_dtype(dtype)
    if found not in dtypes.INDICES:
        raise ValueError(f"Classes must be int32 or int64, got {found.name}")
    return found


def categorical(logits: Any, num_samples: Any, dtype: Any = None, seed: Any = None, name: str | None = None) -> Tensor:
    """For each row of `logits`, `num_samples` classes drawn from its softmax."""
    logits, dtype = convert(logits), _class_dtype(dtype)
    stream = stream_for(seed, ops.multinomial, logits.dtype, dtype)
    return ops.multinomial(stream, logits, num_samples, output_dtype=dtype, name=name)


class Algorithm(enum.Enum):
    """The generators of random bits. Only Philox can be drawn from, and it is what AUTO_SELECT gives."""

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


def algorithm_number(alg: Any) -> int:
    """The value of an `Algorithm`, from it, its name or its value."""
    if isinstance(alg, str):
        spelled = alg.strip().upper().replace("-", "").replace("_", "")
        alg = next((known for known in Algorithm if known.name.replace("_", "") == spelled), alg)
    elif isinstance(alg, Tensor):
        alg = to_static(alg)
    elif not isinstance(alg, Algorithm | numbers.Integral):
        raise TypeError(f"An algorithm must be a tf.random.Algorithm, a string or an integer; got {alg!r}")
    return Algorithm(alg).value


def require_philox(alg: Any) -> None:
    """Refuse any other algorithm. None stands for the default."""
    if alg is not None and alg != "auto_select" and algorithm_number(alg) == Algorithm.THREEFRY.value:
        raise ValueError(f"The supported algorithms are 'philox' and 'auto_select', got {alg!r}")


def spans_dtype(minval: Any, maxval: Any, dtype: DType) -> bool:
    """Whether the bounds ask for integers over the whole range of `dtype`."""
    if dtype.is_integer and (minval is None) != (maxval is None):
        raise ValueError(f"For integers, give both `minval` and `maxval` or neither; got {minval} and {maxval}")
    return dtype.is_integer and minval is None


@names_result
def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `uniform`. If both bounds are None, integers span their whole dtype."""
    require_philox(alg)
    if spans_dtype(minval, maxval, as_dtype(dtype)):
        return ops.stateless_full_int(shape, seed, dtype=as_dtype(dtype), name=name)
    dtype = _uniform_dtype(dtype, maxval)
    if dtype.is_integer:
        return ops.stateless_uniform_int(shape, seed, convert(minval, dtype), convert(maxval, dtype), name=name)
    return stretched(ops.stateless_uniform(shape, seed, dtype=dtype, name=name), minval, maxval)


@names_result
def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `normal`."""
    require_philox(alg)
    return shifted(ops.stateless_normal(shape, seed, dtype=as_dtype(dtype), name=name), mean, stddev)


@names_result
def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `truncated_normal`."""
    require_philox(alg)
    return shifted(ops.stateless_truncated_normal(shape, seed, dtype=as_dtype(dtype), name=name), mean, stddev)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """As `categorical`."""
    return ops.stateless_multinomial(logits, num_samples, seed, output_dtype=_class_dtype(dtype), name=name)


def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Tensor:
    """`num` new seeds for the stateless functions, one a row."""
    seed = convert(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Tensor:
    """A new seed for the stateless functions, from a seed and an integer such as a step number."""
    data = convert(data)
    return joining.pack([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])


@overloadable
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: Any = None, name: str | None = None) -> Tensor:
    """Set each element to 0 with probability `rate`, and scale the others by `1 / (1 - rate)`.

    Elements along an axis on which `noise_shape` is 1 are kept or dropped together.
    """
    if isinstance(rate, numbers.Real) and rate == 0:
        skip_seed(seed)
    return general_dropout(x, rate, functools.partial(uniform, seed=seed), noise_shape, name)


@overloadable
def stateless_dropout(
    x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None, name: str | None = None
) -> Tensor:
    """As `dropout`."""
    return general_dropout(x, rate, functools.partial(stateless_uniform, seed=seed, alg=rng_alg), noise_shape, name)


def general_dropout(
    x: Any, rate: Any, uniform_sampler: Callable[..., Any], noise_shape: Any = None, name: str | None = None
) -> Tensor:
    """As `dropout`, with the numbers in [0, 1) that `uniform_sampler(shape=..., dtype=...)` gives."""
    tensor = convert(x)
    if not tensor.dtype.is_floating:
        raise ValueError(f"dropout needs a floating-point tensor, got {tensor.dtype.name}")
    if isinstance(rate, numbers.Real):
        if not 0 <= float(rate) < 1:
            raise ValueError(f"`rate` must be in [0, 1), got {rate}")
        if rate == 0:
            return tensor
        scaled = tensor * (1 / (1 - float(rate)))
    else:
        rate = convert(rate, tensor.dtype)
        rate.shape.assert_has_rank(0)
        scaled = tensor / (1 - rate)
    noise = uniform_sampler(shape=_noise_shape(tensor, noise_shape), dtype=tensor.dtype)
    kept = select(noise >= rate, scaled, 0, name=name)
    kept.set_shape(tensor.shape)
    return kept


def _noise_shape(x: Tensor, noise_shape: Any) -> Any:
    """A None in `noise_shape` stands for the size of `x` along that axis."""
    shape = shape_of(x)
    if noise_shape is None or isinstance(noise_shape, Tensor):
        return shape if noise_shape is None else noise_shape
    return [shape[axis] if size is None else size for axis, size in enumerate(noise_shape, -len(noise_shape))]
