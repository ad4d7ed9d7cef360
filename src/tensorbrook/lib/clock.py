"""`tf.timestamp`."""

from __future__ import annotations

from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import clock


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since the Unix epoch when the op runs, as a float64."""
    return clock.timestamp(name=name)
