"""Random arrays of 64-bit numbers, from the streams of `tf.random`."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import random, seeds
from tensorbrook.lib.numpy.arrays import as_shape
from tensorbrook.lib.numpy.promotion import result_type


def seed(s: int) -> None:
    """Set the global seed."""
    seeds.set_seed(s)


def standard_normal(size: Any = None) -> Tensor:
    """Normal numbers with mean 0 and variance 1."""
    return random.normal(as_shape(() if size is None else size), dtype=result_type(1.0))


def randn(*args: int) -> Tensor:
    """`standard_normal`, with an argument for each axis."""
    return standard_normal(args)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
    """Uniform numbers in [low, high)."""
    return random.uniform(as_shape(() if size is None else size), low, high, result_type(1.0))


def rand(*size: int) -> Tensor:
    """Uniform numbers in [0, 1), with an argument for each axis."""
    return uniform(size=size)
