"""Counting how often values occur."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import debugging
from tensorbrook.lib.creation import get_static_value, ones_like, zeros
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import comparison, joining, reductions, scattering, segments, shaping
from tensorbrook.ops.statics import as_int32


def _bins_for(numbers: Tensor) -> Tensor:
    """One more than the highest number, or 0 if there are none."""
    return comparison.maximum(reductions.max_(shaping.reshape(numbers, [-1]), 0) + 1, 0)


@overloadable
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each number from 0 up occurs, or its total weight: in all of `arr`, or in each row if `axis` is -1.

    Numbers from `maxlength` up are left out. With equal `minlength` and `maxlength` the shape is static, and compiles.
    """
    if weights is not None and binary_output:
        raise ValueError("`binary_output` and `weights` cannot be given together")
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` must be 0 or -1, got {axis}")
    arr = convert(arr)
    arr = arr if arr.dtype in dtypes.INDICES else cast(arr, dtypes.int64 if arr.dtype.is_integer else dtypes.int32)
    if axis != -1:
        arr, weights = (None if x is None else shaping.reshape(x, [-1]) for x in (arr, weights))
    weights = zeros([0], dtype) if weights is None else weights
    size = _length(arr, minlength, maxlength)
    return segments.dense_bincount(arr, size, weights, binary_output=bool(binary_output), name=name)


def _length(arr: Tensor, minlength: Any, maxlength: Any) -> Any:
    least, most = (None if x is None else get_static_value(x) for x in (minlength, maxlength))
    if least is not None and most is not None:
        if most < least:
            raise ValueError(f"`maxlength` must be at least `minlength`, got {most} and {least}")
        if most == least:
            return most
    size = _bins_for(cast(arr, dtypes.int64))
    size = size if minlength is None else comparison.maximum(size, cast(minlength, dtypes.int64))
    return size if maxlength is None else comparison.minimum(size, cast(maxlength, dtypes.int64))


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Element [i, j] is the number, or the weight, of the examples with label i and prediction j."""
    labels, predictions = (cast(x, dtypes.int64) for x in (labels, predictions))
    labels, predictions = _without_extra_axis(labels, predictions), _without_extra_axis(predictions, labels)
    for numbers, what in ((labels, "labels"), (predictions, "predictions")):
        debugging.assert_non_negative(numbers, f"`{what}` must not be negative.")
        if num_classes is not None:
            debugging.assert_less(numbers, cast(num_classes, dtypes.int64), f"`{what}` must be below `num_classes`.")
    if weights is None:
        weights = ones_like(predictions, dtype)
    else:
        weights = cast(weights, dtype)
        predictions.shape.assert_is_compatible_with(weights.shape)
    pairs = joining.pack([labels, predictions], axis=1)
    size = _bins_for(pairs) if num_classes is None else num_classes
    return scattering.scatter_nd(pairs, weights, [size, size], name=name)


def _without_extra_axis(x: Tensor, other: Tensor) -> Tensor:
    has_extra = x.dims is not None and other.dims is not None and len(x.dims) == len(other.dims) + 1
    return shaping.squeeze(x, squeeze_dims=(-1,)) if has_extra and x.shape[-1] in (1, None) else x


def _ends(value_range: Any, nbins: Any, values: Tensor) -> tuple[Tensor, Tensor]:
    ends = shaping.ensure_shape(convert(value_range, hint=values.dtype), shape=(2,))
    debugging.assert_positive(nbins, "`nbins` must be positive.")
    debugging.assert_less(ends[0], ends[1], "`value_range` must have its lower end first.")
    return ends[0], ends[1]


def _bin_numbers(scaled: Tensor, nbins: Any) -> Tensor:
    clipped = comparison.minimum(comparison.maximum(scaled, 0), cast(nbins, scaled.dtype) - 1)
    return convert(cast(clipped, dtypes.int32))


@names_result
def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The bin of each value, among `nbins` of equal width. Values beyond the range go to the bins at its ends."""
    values, nbins = convert(values), as_int32(nbins)
    wide = dtypes.float32 if values.dtype in dtypes.FLOATS - {dtypes.float64} else dtypes.float64
    low, high = (cast(x, wide) for x in _ends(value_range, nbins, values))
    return convert(cast(_bin_numbers(cast(nbins, wide) * ((cast(values, wide) - low) / (high - low)), nbins), dtype))


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """How many values are in each of `nbins` bins of equal width. Those beyond the range go to the bins at its ends."""
    values, nbins = shaping.reshape(values, [-1]), as_int32(nbins)
    low, high = (cast(x, dtypes.float64) for x in _ends(value_range, nbins, values))
    debugging.assert_equal(values, values, "A histogram's values must not be NaN.")
    bins = _bin_numbers((cast(values, dtypes.float64) - low) / ((high - low) / cast(nbins, dtypes.float64)), nbins)
    return segments.dense_bincount(bins, nbins, zeros([0], dtype), name=name)
