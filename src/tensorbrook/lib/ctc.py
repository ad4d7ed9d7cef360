"""Connectionist temporal classification: training and decoding when labels are not aligned with their inputs."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, indexing
from tensorbrook.lib.activations import softmax
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.ordering import argmax, cumsum
from tensorbrook.lib.math.reductions import reduce_max, reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.spaces import sizes_of
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops import ctc as ops
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.exponentials import log1p

_IMPOSSIBLE = -math.log(1e-307)  # TensorFlow's dense loss has this in place of minus the logarithm of 0


@names_result
def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """Minus the log of the probability that each sequence of `logits` spells its labels.

    Dense `labels` have shape [batch, length], and their blank is class 0 by default. If they cannot be spelled in the
    time, their loss is about 707 and has no gradient. A `SparseTensor` needs `blank_index` and no `label_length`.
    `unique` can only make TensorFlow's loss quicker, and changes no result.
    """
    logits = convert(logits)
    if logits.ndim not in (None, 3):
        raise ValueError(f"`logits` must have rank 3, got shape {logits.shape}")
    if blank_index is None and isinstance(labels, SparseTensor):
        raise ValueError("Sparse labels need a `blank_index`")
    logits = logits if logits_time_major else arrays.transpose(logits, (1, 0, 2))
    classes, blank = sizes_of(logits, 3)[2], 0 if blank_index is None else blank_index
    if isinstance(classes, int) and isinstance(blank, int) and not -classes <= blank < classes:
        raise ValueError(f"`blank_index` must be in [{-classes}, {classes}), got {blank}")
    blank %= classes
    if not isinstance(labels, SparseTensor):
        return convert(cast(_dense_loss(convert(labels), logits, label_length, logit_length, blank), logits.dtype))
    moved = arrays.concat([logits[..., :blank], logits[..., blank + 1 :], logits[..., blank : blank + 1]], 2)
    values = cast(labels.values, dtypes.int32)
    values = indexing.where(values == blank, classes - 1, values - cast(values > blank, dtypes.int32))
    return ops.ctc_loss.results(moved, labels.indices, values, logit_length)[0]


def _dense_loss(labels: Tensor, logits: Tensor, label_length: Any, logit_length: Any, blank: Any) -> Tensor:
    """Dense labels may include the blank's class, as padded ones do, so the op is given a copy of it as its blank."""
    wide, lengths = cast(logits, dtypes.float64), cast(logit_length, dtypes.int32)
    is_used = arrays.transpose(creation.sequence_mask(lengths, sizes_of(logits, 3)[0]))
    wide = indexing.where(is_used[:, :, None], wide, 0)
    places = indexing.where(creation.sequence_mask(label_length, sizes_of(labels, 2)[1]))
    values = cast(indexing.gather_nd(labels, places), dtypes.int32)
    values += cast(
        values >= sizes_of(logits, 3)[2], dtypes.int32
    )  # so that the op refuses them, as it does not a blank
    extended = arrays.concat([wide, wide[..., blank : blank + 1]], 2)
    loss = ops.ctc_loss.results(extended, places, values, lengths, ignore_longer_outputs_than_inputs=True)[0]
    # With the copy, each step's probabilities were divided by 1 plus the blank's.
    loss -= reduce_sum(indexing.where(is_used, log1p(softmax(wide)[..., blank]), 0), 0)
    is_impossible = (loss == math.inf) | (cast(label_length, dtypes.int32) > lengths)
    return indexing.where(is_impossible, _IMPOSSIBLE, maximum(loss, 0))


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """What the likeliest class at each step spells, and minus the sum of those logits. The blank defaults to last."""
    blank = -1 if blank_index is None else int(blank_index)
    *parts, scores = ops.greedy_decoder.results(
        inputs, sequence_length, merge_repeated=merge_repeated, blank_index=blank
    )
    return [SparseTensor(*parts)], scores


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest spellings that a beam finds, and the logs of their probabilities. The blank is the last class."""
    return merging_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)


def merging_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """As `ctc_beam_search_decoder`, and by default merging repeated labels even where a blank was between them."""
    attrs: dict[str, Any] = {
        "beam_width": int(beam_width),
        "top_paths": int(top_paths),
        "merge_repeated": merge_repeated,
    }
    *parts, scores = ops.beam_search_decoder.results(inputs, sequence_length, **attrs)
    return [SparseTensor(*parts[rank::top_paths]) for rank in range(top_paths)], scores


def _packed(labels: Tensor, kept: Tensor, width: Any) -> Tensor:
    """The `kept` labels at the front of each row, and then zeros."""
    places = cumsum(cast(kept, dtypes.int64), 1, exclusive=True)
    sources = indexing.where(kept)
    targets = arrays.stack([sources[:, 0], indexing.gather_nd(places, sources)], 1)
    return indexing.scatter_nd(targets, indexing.gather_nd(labels, sources), (sizes_of(labels, 2)[0], width))


def collapse_repeated(labels: Any, seq_length: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Rows of labels with each run merged into one and padded with zeros, and their new lengths."""
    labels, seq_length = convert(labels), convert(seq_length)
    starts = arrays.concat([creation.ones_like(labels[:, :1], dtypes.bool_), labels[:, 1:] != labels[:, :-1]], 1)
    kept = starts & creation.sequence_mask(seq_length, sizes_of(labels, 2)[1])
    lengths = reduce_sum(cast(kept, dtypes.int32), 1)
    return _packed(labels, kept, maximum(reduce_max(lengths), 0)), cast(lengths, seq_length.dtype, name)


def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """The distinct labels of each row, padded with zeros, and where each label is among them."""
    labels = cast(labels, dtypes.int64)
    width = sizes_of(labels, 2)[1]
    firsts = argmax(cast(labels[:, :, None] == labels[:, None], dtypes.int32), 2, dtypes.int32)
    is_first = firsts == creation.range_(width)
    places = indexing.gather(cumsum(cast(is_first, dtypes.int32), 1) - 1, firsts, batch_dims=1, name=name)
    return [_packed(labels, is_first, width), places]
