"""Functions that make one string of several pieces."""

from __future__ import annotations

import math
import operator
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import range_
from tensorbrook.lib.ragged.counts import lengths
from tensorbrook.lib.ragged.elementwise import map_flat_values
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.reductions import Groups
from tensorbrook.lib.ragged.tensor import RaggedTensor, assemble, deepened, partitions_of
from tensorbrook.lib.strings.arguments import as_attribute, as_strings
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.strings import joining, unicode


def join(inputs: Any, separator: str = "", name: str | None = None) -> Any:
    """Join corresponding elements of tensors of one shape. A scalar goes with every element."""
    parts = list(inputs)
    if any(isinstance(part, RaggedTensor) for part in parts):
        return map_flat_values(join, parts, separator, name)
    return joining.string_join(list(map(as_strings, parts)), separator=as_attribute(separator, "separator"), name=name)


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Any:
    """Join along each of the axes in turn. By default that is all the strings, in order."""
    if isinstance(inputs, RaggedTensor):
        return _ragged_reduce_join(inputs, axis, bool(keepdims), separator)
    strings = as_strings(inputs)
    if axis is None:
        axis = range_(arrays.rank(strings) - 1, -1, -1) if strings.ndim is None else [*range(strings.ndim)][::-1]
    glue = as_attribute(separator, "separator")
    return joining.reduce_join(strings, axis, keep_dims=bool(keepdims), separator=glue, name=name)


def _ragged_reduce_join(inputs: RaggedTensor, axis: Any, keepdims: bool, separator: str) -> Any:
    """As in TensorFlow, the axes of a ragged tensor are joined from the last to the first, however they are listed."""
    if axis is None:
        joined = reduce_join(inputs.flat_values, separator=separator)
        return arrays.reshape(joined, [1] * len(inputs.shape)) if keepdims else joined
    groups = Groups(inputs, axis)
    if len(groups.axes) > 1:
        last = _ragged_reduce_join(inputs, groups.axes[-1], keepdims, separator)
        return reduce_join(last, groups.axes[-2::-1], keepdims, separator)
    rows = groups.combine(
        inputs.flat_values,
        lambda values, axes, keepdims: reduce_join(values, axes, keepdims, separator),
        lambda values, ids, count: unsorted_segment_join(values, ids, count, separator),
    )
    return groups.result(rows, keepdims)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    """Row i joins, in order, the slices of `inputs` whose segment id is i."""
    glue = as_attribute(separator, "separator")
    return joining.unsorted_segment_join(as_strings(inputs), segment_ids, num_segments, separator=glue, name=name)


def _last_axis_as_rows(x: Any) -> tuple[Tensor, tuple[RowPartition, ...]]:
    """The elements as a vector, and partitions of which the last cuts that into the rows along the last axis."""
    if not x.shape.rank:
        raise ValueError(f"The input must have a known rank of 1 or more, got shape {x.shape}")
    if isinstance(x, RaggedTensor):
        deep = deepened(x, x.shape.rank - 1)
        return deep.flat_values, partitions_of(deep)
    *outer, width = lengths(x, dtypes.int64)
    return arrays.reshape(x, [-1]), (RowPartition.uniform(width, math.prod(outer), dtypes.int64),)


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    name: str | None = None,
) -> Any:
    """A string in "UTF-8", "UTF-16-BE" or "UTF-32-BE" for each row of code points along the last axis."""
    codes = input if isinstance(input, RaggedTensor) else convert(input, hint=dtypes.int32)
    values, (*outer, rows) = _last_axis_as_rows(codes)
    strings = unicode.unicode_encode(
        values,
        rows.row_splits(),
        output_encoding=as_attribute(output_encoding, "output_encoding"),
        errors=as_attribute(errors, "errors"),
        replacement_char=operator.index(replacement_char),
        name=name,
    )
    if isinstance(codes, RaggedTensor):
        return assemble(strings, outer)
    return arrays.reshape(strings, lengths(codes, dtypes.int64)[:-1])


def _pads(pad_values: Any, padding_width: int | None) -> tuple[str, str, int]:
    """The left pad, the right pad, and how many of them: -1 for one less than each width."""
    if padding_width is not None and (pad_values is None or padding_width < 1):
        raise ValueError(f"padding_width must be 1 or more, and needs pad_values; got {padding_width} and {pad_values}")
    if pad_values is None:
        return "", "", 0
    left, right = pad_values if isinstance(pad_values, list | tuple) else (pad_values, pad_values)
    return as_attribute(left, "pad_values"), as_attribute(right, "pad_values"), operator.index(padding_width or -1)


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Join every run of `ngram_width` neighbours along the last axis; given several widths, those of each in turn.

    `pad_values` is a string, or a pair, to put `padding_width` times at the ends of each row: by default one less than
    the width. With `preserve_short_sequences`, a row that is too short for any n-gram is joined whole.
    """
    widths = tuple(map(operator.index, ngram_width if isinstance(ngram_width, list | tuple) else [ngram_width]))
    if min(widths, default=1) < 1:
        raise ValueError(f"Every ngram_width must be 1 or more, got {ngram_width}")
    left, right, padding = _pads(pad_values, padding_width)
    tokens = data if isinstance(data, RaggedTensor) else as_strings(data)
    values, (*outer, rows) = _last_axis_as_rows(tokens)
    found, splits = joining.string_ngrams.results(
        values,
        rows.row_splits(),
        separator=as_attribute(separator, "separator"),
        ngram_widths=widths,
        left_pad=left,
        right_pad=right,
        pad_width=padding,
        preserve_short_sequences=bool(preserve_short_sequences),
        name=name,
    )
    if isinstance(tokens, RaggedTensor):
        return assemble(found, [*outer, RowPartition(splits)])
    sizes = lengths(tokens, dtypes.int64)
    length = convert(sizes[-1], dtypes.int64)
    pads = [width - 1 if padding < 0 else min(padding, width - 1) for width in widths]
    each = sum(maximum(length + 2 * pad - width + 1, 0) for width, pad in zip(widths, pads, strict=True))
    if preserve_short_sequences:
        each = maximum(each, length - maximum(length - 1, 0))  # one, unless the rows are empty
    return arrays.reshape(found, [*sizes[:-1], each])
