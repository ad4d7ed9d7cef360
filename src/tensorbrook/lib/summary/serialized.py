"""TensorFlow 1's summary ops, which write nothing: each gives a serialised `Summary`."""

from __future__ import annotations

import collections
import functools
import sys
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.io import wire
from tensorbrook.lib.schema import message_class
from tensorbrook.ops.strings.elements import STRING, listed

_SERIALIZED = TensorType(dtypes.string, ())
_SMALLEST_LIMIT, _GROWTH, _LIMITS = 1e-12, 1.1, 774  # which reach 1e20


def _summary(values: list[Any]) -> NDArray:
    return np.array(message_class("Summary")(value=values).SerializeToString(), object)


@op("ScalarSummary", dtypes.REALS)
def scalar_summary(tags: AnyArray, values: Array) -> Array:
    """A number for each tag."""
    pairs = zip(listed(tags), listed(values.astype(np.float32)), strict=True)
    return _summary([{"tag": tag, "simple_value": value} for tag, value in pairs])


@scalar_summary.shape_rule
def scalar_summary_shape(tags: TensorType, values: TensorType) -> TensorType:
    shapes.merge(tags.dims, values.dims, "the shapes of the tags and the values")
    return _SERIALIZED


@functools.cache
def _limits() -> NDArray:
    positive = np.append(np.cumprod([_SMALLEST_LIMIT] + [_GROWTH] * (_LIMITS - 1)), sys.float_info.max)
    return np.concatenate([-positive[::-1], [0], positive])


@op("HistogramSummary", dtypes.REALS)
def histogram_summary(tag: AnyArray, values: Array) -> Array:
    """The distribution of the values, in buckets that grow by a tenth. A run of empty buckets is written as one."""
    flat, limits = values.astype(np.float64).ravel(), _limits()
    if not np.isfinite(flat).all():
        raise OperandError(f"there is a NaN or an infinity in the histogram {tag.item().decode(errors='replace')!r}")
    sizes = np.bincount(limits[:-1].searchsorted(flat, "right"), minlength=len(limits))
    is_kept = (sizes > 0) | np.append(sizes[1:] > 0, True)
    bounds = {"min": flat.min(initial=limits[-1]), "max": flat.max(initial=limits[0])}
    sums = {"num": flat.size, "sum": flat.sum(), "sum_squares": flat @ flat}
    buckets = {"bucket_limit": listed(limits[is_kept]), "bucket": listed(sizes[is_kept])}
    return _summary([{"tag": tag.item(), "histo": bounds | sums | buckets}])


@histogram_summary.shape_rule
def histogram_summary_shape(tag: TensorType, values: TensorType) -> TensorType:
    shapes.with_rank(tag.dims, 0, "`tag`")
    return _SERIALIZED


@op("MergeSummary", STRING)
def merge_summary(inputs: list[Array]) -> Array:
    """One summary with the values of all."""
    merged = wire.read("Summary", b"".join(part for x in inputs for part in listed(x)))
    for tag, count in collections.Counter(value.tag for value in merged.value).items():
        if tag and count > 1:
            raise OperandError(f"{count} summaries have the tag {tag!r}")
    return np.array(merged.SerializeToString(), object)


merge_summary.shape_rule(lambda inputs: _SERIALIZED)
scalar_summary.no_gradient()
histogram_summary.no_gradient()
