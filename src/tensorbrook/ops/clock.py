"""The op that tells the time."""

from __future__ import annotations

import time

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array, Effect, op
from tensorbrook.core.shapes import TensorType


@op("Timestamp", effect=Effect.EXTERNAL)
def timestamp() -> Array:
    """The seconds since the Unix epoch."""
    return np.asarray(time.time())


@timestamp.shape_rule
def timestamp_shape() -> TensorType:
    return TensorType(dtypes.float64, ())
