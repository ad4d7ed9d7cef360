"""TensorFlow 1's initializers. Each has a default dtype, and its seed is an op's, so that calls differ."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.lib import arrays, creation, initializers, random
from tensorbrook.lib.linalg.decompositions import qr
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.ops.arithmetic import sign

_TRUNCATED_DEVIATION = 0.8796256610342398  # of a standard normal number that is within 2 of 0


class _Initializer(initializers.Initializer):
    dtype: Any

    def __post_init__(self) -> None:
        self.dtype = as_dtype(self.dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        if partition_info is not None:
            raise NotImplementedError("Partitioned variables are not supported")
        return self._make(shape, as_dtype(self.dtype if dtype is None else dtype))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dtype": self.dtype.name}


class _FloatInitializer(_Initializer):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.dtype.is_floating:
            raise ValueError(f"This initializer needs a floating-point dtype, got {self.dtype.name}")


@dataclass(eq=False)
class zeros_initializer(_Initializer):
    """Zeros."""

    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return creation.zeros(shape, dtype)


class ones_initializer(zeros_initializer):
    """Ones."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return creation.ones(shape, dtype)


@dataclass(eq=False)
class constant_initializer(_Initializer):
    """Given numbers. Unless `verify_shape`, they are reshaped, and the last is repeated if there are too few."""

    value: Any = 0
    dtype: Any = dtypes.float32
    verify_shape: bool = False

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        sizes, values = TensorShape(shape).as_list(), np.asarray(self.value)
        missing = TensorShape(shape).num_elements() - values.size  # type: ignore[operator]
        if self.verify_shape and list(values.shape) != sizes:
            raise TypeError(f"The value must have shape {sizes}, got {list(values.shape)}")
        if values.size > 1 and missing < 0:
            raise ValueError(f"{values.size} values are too many for shape {sizes}")
        given = np.pad(values.ravel(), (0, missing), "edge") if values.size > 1 else self.value
        return initializers.constant_initializer(given)(sizes, dtype)


@dataclass(eq=False)
class random_uniform_initializer(_Initializer):
    """Uniform numbers, by default in [0, 1)."""

    minval: Any = 0.0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclass(eq=False)
class random_normal_initializer(_FloatInitializer):
    """Normal numbers, by default standard ones."""

    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class truncated_normal_initializer(random_normal_initializer):
    """Normal numbers within two standard deviations of the mean."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclass(eq=False)
class uniform_unit_scaling_initializer(_FloatInitializer):
    """Uniform weights that scale the deviation of their inputs by `factor`."""

    factor: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        limit = math.sqrt(3 / max(math.prod(map(int, shape[:-1])), 1)) * self.factor
        return random.uniform(shape, -limit, limit, dtype, self.seed)


@dataclass(eq=False)
class variance_scaling_initializer(_FloatInitializer):
    """Weights whose variance is `scale` over a layer's number of inputs, of outputs, or the mean of the two."""

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = dtypes.float32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.distribution = self.distribution.lower()
        if self.scale <= 0:
            raise ValueError(f"`scale` must be positive, got {self.scale}")
        if self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"`mode` must be fan_in, fan_out or fan_avg; got {self.mode!r}")
        if self.distribution not in ("uniform", "normal", "truncated_normal", "untruncated_normal"):
            raise ValueError(
                f"`distribution` must be uniform, truncated_normal or untruncated_normal; got {self.distribution!r}"
            )

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        sizes = list(map(int, shape)) or [1]
        inputs, outputs = (math.prod(sizes[:-2]) * size for size in (sizes[-2:][0], sizes[-1]))
        variance = self.scale / max({"fan_in": inputs, "fan_out": outputs}.get(self.mode, (inputs + outputs) / 2), 1)
        if self.distribution == "uniform":
            return random.uniform(shape, -math.sqrt(3 * variance), math.sqrt(3 * variance), dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        return random.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_DEVIATION, dtype, self.seed)


class glorot_uniform_initializer(variance_scaling_initializer):
    """Uniform weights whose variance is 2 over a layer's inputs and outputs together."""

    _distribution = "uniform"

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", self._distribution, seed, dtype)

    def get_config(self) -> dict[str, Any]:
        """The arguments that make this initializer."""
        return {"seed": self.seed, "dtype": self.dtype.name}


class glorot_normal_initializer(glorot_uniform_initializer):
    """As `glorot_uniform_initializer`, with truncated normal weights."""

    _distribution = "truncated_normal"


def he_normal(seed: int | None = None) -> variance_scaling_initializer:
    """Truncated normal weights whose variance is 2 over a layer's inputs."""
    return variance_scaling_initializer(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> variance_scaling_initializer:
    """Uniform weights whose variance is 2 over a layer's inputs."""
    return variance_scaling_initializer(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> variance_scaling_initializer:
    """Truncated normal weights whose variance is 1 over a layer's inputs."""
    return variance_scaling_initializer(seed=seed)


def lecun_uniform(seed: int | None = None) -> variance_scaling_initializer:
    """Uniform weights whose variance is 1 over a layer's inputs."""
    return variance_scaling_initializer(distribution="uniform", seed=seed)


@dataclass(eq=False)
class orthogonal_initializer(_FloatInitializer):
    """`gain` times a random matrix with orthonormal rows or columns. All axes but the last count as its rows."""

    gain: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"An orthogonal tensor needs at least two axes, got shape {shape}")
        rows, columns = math.prod(map(int, shape[:-1])), int(shape[-1])
        tall = random.normal(sorted([rows, columns], reverse=True), dtype=dtype, seed=self.seed)
        q, r = qr(cast(tall, dtypes.float32) if dtype in dtypes.HALVES else tall)
        q *= sign(reduce_sum(arrays.band_part(r, 0, 0), 0))  # which makes every such matrix as likely
        return arrays.reshape(cast((arrays.transpose(q) if rows < columns else q) * self.gain, dtype), shape)


@dataclass(eq=False)
class identity_initializer(_FloatInitializer):
    """`gain` times the identity matrix."""

    gain: float = 1.0
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        if len(shape) != 2:
            raise ValueError(f"An identity matrix has two axes, got shape {shape}")
        return creation.eye(shape[0], shape[1], dtype=dtype) * self.gain
