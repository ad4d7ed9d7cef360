"""Reading a tensor's bytes as another dtype."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import bits


@unary_elementwise
def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A narrower one adds a last axis, and a wider one takes it away."""
    return bits.bitcast(input, type=dtypes.as_dtype(type), name=name)
