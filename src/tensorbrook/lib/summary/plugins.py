"""The summaries that TensorBoard's dashboards show. Each is a tensor in the form that the dashboard's plugin reads."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.control.functional import map_fn
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, debugging, indexing
from tensorbrook.lib.audio import encode_wav
from tensorbrook.lib.image.codecs import encode_png
from tensorbrook.lib.image.colors import convert_image_dtype
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.norms import clip_by_value
from tensorbrook.lib.math.reductions import reduce_max, reduce_min
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.summary.writers import summary_scope, write
from tensorbrook.ops.strings.numerals import as_string

_BUCKETS = 30
_WAV = b"\x10\x0b"  # the audio plugin's message that says the encoding is WAV


@functools.lru_cache(256)
def _metadata(plugin: str, content: bytes, description: str | None) -> bytes:
    plugin_data = {"plugin_name": plugin, "content": content}
    metadata = message_class("SummaryMetadata")(plugin_data=plugin_data, summary_description=description)
    return bytes(metadata.SerializeToString())


def _summary(
    plugin: str, name: str, make: Callable[[], Tensor], step: Any, description: str | None, content: bytes = b""
) -> Tensor:
    with summary_scope(name, f"{plugin}_summary") as (tag, _):
        return write(tag, lambda: arrays.stop_gradient(make()), step, _metadata(plugin, content, description))


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Write a number, and tell whether it was written."""
    value = convert(data)
    if value.shape.rank:
        raise ValueError(f"The scalar summary {name!r} needs a scalar, got shape {value.shape}")
    return _summary("scalars", name, lambda: arrays.ensure_shape(cast(value, dtypes.float32), []), step, description)


def histogram(name: str, data: Any, step: Any = None, buckets: Any = None, description: str | None = None) -> Tensor:
    """Write the distribution of a tensor's finite values, in `buckets` (30) of equal width."""
    count = _BUCKETS if buckets is None else buckets
    return _summary("histograms", name, lambda: _buckets(data, count), step, description)


def _buckets(data: Any, count: Any) -> Tensor:
    """The left edge, right edge and size of each bucket. If all values are equal, they are in the last."""
    values = cast(arrays.stop_gradient(arrays.reshape(convert(data), [-1])), dtypes.float64)
    is_finite = abs(values) < np.inf
    low = reduce_min(indexing.where(is_finite, values, np.inf))
    high = reduce_max(indexing.where(is_finite, values, -np.inf))
    low, high = (indexing.where(low <= high, edge, np.float64(0)) for edge in (low, high))
    count = cast(count, dtypes.int32)
    count = indexing.where(count > 0, count, 0)
    last, width = cast(count - 1, dtypes.float64), (high - low) / cast(count, dtypes.float64)
    places = indexing.where(is_finite & (width > 0), clip_by_value((values - low) / width, -1, last), last)
    sizes = indexing.unsorted_segment_sum(cast(is_finite, dtypes.float64), cast(places, dtypes.int32), count)
    numbers = cast(creation.range_(count), dtypes.float64)
    rights = indexing.where(numbers < last, low + (numbers + 1) * width, high)
    return arrays.stack([low + numbers * width, rights, sizes], 1)


def _first(data: Any, rank: int, max_outputs: Any) -> Tensor:
    debugging.assert_rank(data, rank)
    debugging.assert_non_negative(max_outputs)
    first: Tensor = arrays.ensure_shape(convert(data), [None] * rank)[:max_outputs]
    return first


def image(name: str, data: Any, step: Any = None, max_outputs: Any = 3, description: str | None = None) -> Tensor:
    """Write the first `max_outputs` of some [count, height, width, channels] images. Floats are clipped to [0, 1]."""

    def encoded() -> Tensor:
        images = convert_image_dtype(_first(data, 4, max_outputs), dtypes.uint8, saturate=True)
        shape = arrays.shape(images)
        return arrays.concat([as_string(arrays.stack([shape[2], shape[1]])), encode_png(images)], 0)

    return _summary("images", name, encoded, step, description)


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Write a string, or a table of them, which TensorBoard shows as Markdown."""
    value = convert(data)
    if value.dtype is not dtypes.string:
        raise TypeError(f"The text summary {name!r} needs strings, got {value.dtype.name}")
    return _summary("text", name, lambda: value, step, description)


def audio(
    name: str,
    data: Any,
    sample_rate: Any,
    step: Any = None,
    max_outputs: Any = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Write the first `max_outputs` of some [count, samples, channels] clips, whose samples are in [-1, 1]."""
    if encoding not in (None, "wav"):
        raise ValueError(f'`encoding` must be "wav", got {encoding!r}')

    def encoded() -> Tensor:
        encode = functools.partial(encode_wav, sample_rate=sample_rate)
        clips = map_fn(encode, _first(data, 3, max_outputs), fn_output_signature=dtypes.string)
        return arrays.stack([clips, creation.fill(arrays.shape(clips), b"")], 1)  # each with an empty label

    return _summary("audio", name, encoded, step, description, _WAV)
