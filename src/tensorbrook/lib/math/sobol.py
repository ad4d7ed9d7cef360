"""Sobol's sequence of evenly spread points."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import sobol


def sobol_sample(
    dim: Any, num_results: Any, skip: Any = 0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`num_results` points in the unit cube of `dim` dimensions, after the origin and `skip` more."""
    return sobol.sobol_sample(dim, num_results, skip, dtype=dtypes.as_dtype(dtype), name=name)
