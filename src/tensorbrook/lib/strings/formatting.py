"""`tf.strings.format`."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import is_tensor_like
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import boolean_mask, gather, where
from tensorbrook.lib.ragged.partition import RowPartition
from tensorbrook.lib.ragged.tensor import RaggedTensor, deepened, partitions_of, splits_dtype
from tensorbrook.lib.strings.arguments import as_attribute
from tensorbrook.lib.strings.elementwise import as_string, regex_replace
from tensorbrook.lib.strings.joining import join, unsorted_segment_join
from tensorbrook.ops.printing import string_format


def format_(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Tensor:
    """`template` with a tensor for each `placeholder`. An axis shows `summarize` items at each end, or all for -1."""
    template, placeholder = as_attribute(template, "template"), as_attribute(placeholder, "placeholder")
    values = [inputs] if is_tensor_like(inputs) else list(inputs)
    if template.count(placeholder) != len(values):
        raise ValueError(f"The template has {template.count(placeholder)} placeholders, for {len(values)} tensors")
    if not any(isinstance(x, RaggedTensor) for x in values):
        return string_format(values, template=template, placeholder=placeholder, summarize=summarize, name=name)
    first, *rest = template.split(placeholder)
    shown = [
        _ragged(x, summarize) if isinstance(x, RaggedTensor) else format_("{}", [x], "{}", summarize) for x in values
    ]
    result: Tensor = join([first, *(part for pair in zip(shown, rest, strict=True) for part in pair)], name=name)
    return result


def _ragged(x: RaggedTensor, ends: int) -> Tensor:
    """As nested Python lists look. All the rows of an axis are written at once, from the innermost axis out."""
    if ends != -1 and ends < 1:
        raise ValueError(f"summarize must be positive or -1 for a ragged tensor, got {ends}")
    deep = deepened(x, len(x.shape) - 1)
    values, partitions = deep.flat_values, partitions_of(deep)
    is_text = x.dtype is dtypes.string
    items = join(["'", regex_replace(values, r"['\\]", r"\\\0"), "'"]) if is_text else as_string(values)
    for rows in (*reversed(partitions), RowPartition.uniform(partitions[0].row_count, 1, splits_dtype(x))):
        ids = rows.value_rowids()
        if ends != -1:
            offsets, sizes = rows.offsets_in_rows(), gather(rows.row_lengths(), ids)
            is_hidden = (offsets >= ends) & (offsets < sizes - ends)
            is_kept = ~is_hidden | (offsets <= ends)
            items, ids = boolean_mask(where(is_hidden, "...", items), is_kept), boolean_mask(ids, is_kept)
        items = join(["[", unsorted_segment_join(items, ids, rows.row_count, ", "), "]"])
    whole: Tensor = items[0]
    return whole
