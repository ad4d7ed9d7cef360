"""TensorFlow 1's summary ops, which give `Summary` messages as strings. See `composed`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.function.callbacks import py_func
from tensorbrook.lib.schema import message_class


def _summary(values: Callable[..., Iterable[Any]], *operands: Tensor) -> Tensor:
    def serialized(*arrays: Any) -> NDArray:
        return np.array(message_class("Summary")(value=values(*arrays)).SerializeToString(), object)

    (result,) = py_func.results(list(operands), token=serialized, Tout=(dtypes.string,))
    result.set_shape([])
    return result


def _scalars(tags: Any, values: Any) -> list[Any]:
    pairs = zip(np.asarray(tags, object).flat, np.ravel(values), strict=True)
    return [{"tag": tag.decode(), "simple_value": float(value)} for tag, value in pairs]


@functools.cache
def _limits() -> NDArray:
    """Each bucket is a tenth wider than the one before it, from 1e-12 to 1e20."""
    positive = np.append(np.cumprod([1e-12, *[1.1] * 773]), sys.float_info.max)
    return np.concatenate([-positive[::-1], [0], positive])


def _histogram(tag: bytes, given: Any) -> list[Any]:
    values, limits = np.ravel(given).astype(np.float64), _limits()
    if not np.isfinite(values).all():
        raise ValueError(f"the histogram {tag.decode()} has a NaN or an infinity")
    counts = np.bincount(np.searchsorted(limits[:-1], values, "right"), minlength=len(limits))
    kept = (counts > 0) | np.append(counts[1:] > 0, True)  # A run of empty buckets is written as its last.
    histogram = {
        "min": values.min(initial=limits[-1]),
        "max": values.max(initial=limits[0]),
        "num": values.size,
        "sum": values.sum(),
        "sum_squares": values @ values,
        "bucket_limit": limits[kept],
        "bucket": counts[kept],
    }
    return [{"tag": tag.decode(), "histo": histogram}]


def _merged(*summaries: Any) -> list[Any]:
    parts = (part for each in summaries for part in np.asarray(each, object).flat)
    return [value for part in parts for value in message_class("Summary").FromString(part).value]


COMPOSED_SUMMARIES: dict[str, Callable[..., Any]] = {
    "HistogramSummary": functools.partial(_summary, _histogram),
    "MergeSummary": lambda inputs: _summary(_merged, *inputs),
    "ScalarSummary": functools.partial(_summary, _scalars),
}
