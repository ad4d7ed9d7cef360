"""Callables that make the first value of a variable from its shape and dtype."""

from __future__ import annotations

import math
from typing import Any, Self

from tensorbrook.core import dtypes
from tensorbrook.core.convert import constant, to_array
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib import random
from tensorbrook.ops import filling, shaping


class Initializer:
    """The base class. A subclass's attributes are the arguments that make it."""

    def __call__(self, shape: Any, dtype: Any = dtypes.float32) -> Tensor:
        """A tensor of this shape and dtype."""
        return self._make(shape, dtypes.float32 if dtype is None else as_dtype(dtype))

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that make this initializer."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initializer that `get_config` described."""
        return cls(**config)


def _filled(shape: Any, number: int, dtype: DType) -> Tensor:
    if dtype not in dtypes.NUMBERS | dtypes.BOOLS:
        raise ValueError(f"This initializer needs a numeric or bool dtype, got {dtype.name}")
    return filling.fill(shape, constant(to_array(number).astype(dtype.numpy)))


class zeros_initializer(Initializer):
    """Makes tensors of zeros."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return _filled(shape, 0, dtype)


class ones_initializer(Initializer):
    """Makes tensors of ones."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return _filled(shape, 1, dtype)


class constant_initializer(Initializer):
    """Makes tensors from one number, or from as many as the shape has elements."""

    def __init__(self, value: Any = 0, support_partition: bool = False) -> None:
        if support_partition:
            raise NotImplementedError("Partitioned variables are not supported")
        if isinstance(value, Tensor):
            raise TypeError("`value` must be a Python number, list or tuple, or a NumPy array; got a tensor")
        self.value = value

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        """A tensor of this shape, by default with the dtype of the value."""
        array = to_array(self.value, None if dtype is None else as_dtype(dtype))
        sizes = TensorShape(shape).as_list()
        if array.size == 1:
            return filling.fill(sizes, constant(array.reshape(())))
        if array.size != math.prod(filter(None, sizes)):
            raise TypeError(f"A constant of {array.size} elements cannot have shape {sizes}")
        return shaping.reshape(constant(array), sizes)


class random_normal_initializer(Initializer):
    """Makes normally distributed tensors. With a seed, every call gives the same numbers."""

    def __init__(self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        if not dtype.is_floating:
            raise ValueError(f"This initializer needs a floating-point dtype, got {dtype.name}")
        if self.seed is None:
            return random.normal(shape, self.mean, self.stddev, dtype)
        return random.stateless_normal(shape, [self.seed, 0], self.mean, self.stddev, dtype)


class random_uniform_initializer(Initializer):
    """Makes uniformly distributed tensors. With a seed, every call gives the same numbers."""

    def __init__(self, minval: Any = -0.05, maxval: Any = 0.05, seed: int | None = None) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        if self.seed is None:
            return random.uniform(shape, self.minval, self.maxval, dtype)
        return random.stateless_uniform(shape, [self.seed, 0], self.minval, self.maxval, dtype)
