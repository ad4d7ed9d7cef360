"""Cross products and unit vectors."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.arithmetic import truediv
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.norms import norm
from tensorbrook.ops.linalg import cross as ops


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of vectors of three along the last axis. The shapes must be equal."""
    return ops.cross(a, b, name=name)


def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The tensor divided by its `norm`, and that norm, with the rank kept."""
    x = convert(tensor)
    size = cast(norm(x, ord, axis, keepdims=True), x.dtype)
    return truediv(x, size, name), size
