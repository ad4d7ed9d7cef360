"""Connectionist temporal classification (Graves et al., 2006): the loss, and two decoders.

Logits have shape [time, batch, class]. A path gives a class at each step, and spells its labels once repeats have been
merged and blanks dropped.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import Dim, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.classification import log_softmax

_NEVER = -np.inf  # as the logarithm of a probability


def _batch_size(inputs: TensorType, sequence_length: TensorType) -> Dim:
    _, batch, classes = shapes.with_rank(inputs.dims, 3, "the logits")
    if classes == 0:
        raise OperandError(f"there must be at least the blank class, got logits of shape {shapes.show(inputs.dims)}")
    return (shapes.merge((batch,), sequence_length.dims, "the logits' batch and the shape of the lengths") or ())[0]


def _within_lengths(inputs: NDArray, lengths: NDArray) -> NDArray:
    """Whether each step belongs to each sequence: [time, batch]."""
    bad = lengths[(lengths < 0) | (lengths > len(inputs))]
    if bad.size:
        raise OperandError(f"the lengths of the logits must be in [0, {len(inputs)}], got {bad[0]}")
    return np.asarray(np.arange(len(inputs))[:, None] < lengths)


def _log_probabilities(inputs: NDArray) -> NDArray:
    return np.asarray(log_softmax.kernel(inputs.astype(np.float64)))


def _places(rows: NDArray) -> NDArray:
    """Each item's place in its row, given the rows in order."""
    return np.arange(len(rows)) - rows.searchsorted(rows)


@op("CTCLoss", dtypes.FLOATS, widens=True)
def ctc_loss(
    inputs: Array,
    labels_indices: Indices,
    labels_values: Indices,
    sequence_length: Indices,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> list[Array]:
    """Minus the log of the probability of all the paths that spell each sparse row of labels, and its gradient.

    The blank is the last class.
    """
    (_, batch, classes), is_used = inputs.shape, _within_lengths(inputs, sequence_length)
    rows, labels = _labels(labels_indices, labels_values, batch, classes - 1, preprocess_collapse_repeated)
    counts = np.bincount(rows, minlength=batch)
    is_too_long = (counts > sequence_length) & (sequence_length > 0)
    if is_too_long.any() and not ignore_longer_outputs_than_inputs:
        at = is_too_long.argmax()
        raise OperandError(f"sequence {at} has {counts[at]} labels but only {sequence_length[at]} steps")
    is_used &= ~is_too_long
    if not is_used.any():
        return [np.zeros(batch), np.zeros_like(inputs)]
    states = np.full((batch, 2 * counts.max() + 1), classes - 1)  # the labels, with a blank before and after each
    states[rows, 2 * _places(rows) + 1] = labels
    log_probabilities = _log_probabilities(np.where(is_used[..., None], inputs, 0))
    cells = np.arange(is_used.size).reshape(*is_used.shape, 1) * classes + states
    through = _paths_through(log_probabilities.take(cells), states, counts, sequence_length, ctc_merge_repeated)
    total = np.logaddexp.reduce(through[0], 1)
    shares = np.exp(through - np.where(total == _NEVER, 0, total)[:, None])
    gradient = np.exp(log_probabilities) - np.bincount(cells.ravel(), shares.ravel(), inputs.size).reshape(inputs.shape)
    return [np.where(is_used[0], -total, 0), np.where(is_used[..., None], gradient, 0)]


def _labels(indices: NDArray, values: NDArray, batch: int, blank: int, collapse: bool) -> tuple[NDArray, NDArray]:
    """The labels in order, and the row of each. A row may end with blanks, which are padding."""
    order = np.lexsort(indices.T[::-1])
    rows, values = indices[order, 0].astype(np.int64), values[order]
    if rows.size and not 0 <= rows[0] <= rows[-1] < batch:
        raise OperandError(f"the labels' rows must be in [0, {batch}), got {rows[0]} to {rows[-1]}")
    follows, kept = rows[1:] == rows[:-1], values < blank
    bad = np.concatenate([values[(values < 0) | (values > blank)], values[:-1][follows & kept[1:] & ~kept[:-1]]])
    if bad.size:
        raise OperandError(f"labels must be classes other than the blank, in [0, {blank}); got {bad[0]}")
    if collapse:
        kept[1:] &= ~(follows & (values[1:] == values[:-1]))
    return rows[kept], values[kept]


def _paths_through(emitted: NDArray, states: NDArray, counts: NDArray, lengths: NDArray, merges: bool) -> NDArray:
    """The log of the probability of the whole paths that are in each state at each step: [time, batch, state]."""
    numbers = np.arange(states.shape[1])
    stays = np.where(merges | (numbers % 2 == 0), 0, _NEVER)
    skips = np.where((numbers[2:] % 2 == 1) & ((states[:, 2:] != states[:, :-2]) | (not merges)), 0, _NEVER)
    ends = np.where(np.isin(2 * counts[:, None] - numbers, (0, 1)), 0, _NEVER)
    through, ahead = np.full(emitted.shape, _NEVER), np.where(numbers < 2, 0, _NEVER)
    for step in range(lengths.max()):
        through[step] = now = ahead + emitted[step]
        ahead = now + stays
        ahead[:, 1:] = _log_sum(ahead[:, 1:], now[:, :-1])
        ahead[:, 2:] = _log_sum(ahead[:, 2:], now[:, :-2] + skips)
    behind = np.full(states.shape, _NEVER)
    for step in reversed(range(lengths.max())):
        behind = np.where((lengths == step + 1)[:, None], ends, behind)
        through[step] += behind
        now = behind + emitted[step]
        behind = now + stays
        behind[:, :-1] = _log_sum(behind[:, :-1], now[:, 1:])
        behind[:, :-2] = _log_sum(behind[:, :-2], now[:, 2:] + skips)
    return through


def _log_sum(a: NDArray, b: NDArray) -> NDArray:
    """`np.logaddexp`, in functions that NumPy has vectorised. The floor keeps `exp` off its slow path."""
    return np.asarray(np.maximum(a, b) + np.log1p(np.exp(np.fmax(-abs(a - b), -700))))


@ctc_loss.shape_rule
def ctc_loss_shape(
    inputs: TensorType, labels_indices: TensorType, labels_values: TensorType, sequence_length: TensorType, **attrs: Any
) -> list[TensorType]:
    (count,) = shapes.with_rank(labels_values.dims, 1, "the labels' values")
    shapes.merge(labels_indices.dims, (count, 2), "the shape of the labels' indices and [values, 2]")
    dims = shapes.with_rank(inputs.dims, 3, "the logits")
    return [TensorType(inputs.dtype, (_batch_size(inputs, sequence_length),)), TensorType(inputs.dtype, dims)]


@ctc_loss.gradient
def ctc_loss_gradient(dy: Sequence[Tensor], inputs: Tensor, result: Sequence[Tensor]) -> Tensor:
    slope = late.select(True, result[1], inputs)  # tied to the logits, so that forward mode is refused as well
    return late.expand_dims(dy[0], -1) * prevent_gradient(slope, message="The CTC loss has no second derivative")


@op("PreventGradient")
def prevent_gradient(input: Array, *, message: str = "") -> Array:
    """`input`, which it is an error to differentiate."""
    return input


prevent_gradient.shape_rule(lambda input, message: input)
prevent_gradient.lowering(lambda input, message: input)


@prevent_gradient.gradient
def refuse_gradient(dy: Tensor, message: str) -> Tensor:
    raise LookupError(message or "This gradient has been prevented")


def _sparse(rows: NDArray, values: NDArray, batch: int) -> list[NDArray]:
    places = _places(rows)
    return [np.stack([rows, places], 1), values, np.array([batch, places.max(initial=-1) + 1])]


def _decoded_types(inputs: TensorType, sequence_length: TensorType, paths: int) -> list[TensorType]:
    """The indices of every path, then their values, then their shapes, and last their scores."""
    parts = [TensorType(dtypes.int64, dims) for dims in ((None, 2), (None,), (2,)) for _ in range(paths)]
    return [*parts, TensorType(inputs.dtype, (_batch_size(inputs, sequence_length), paths))]


@op("CTCGreedyDecoder", dtypes.FLOATS, widens=True)
def greedy_decoder(
    inputs: Array, sequence_length: Indices, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Array]:
    """What the likeliest path spells, as a sparse tensor, and minus the sum of its logits."""
    is_used, best = _within_lengths(inputs, sequence_length).T, inputs.argmax(2).T
    kept = is_used & (best != blank_index % inputs.shape[2])
    if merge_repeated:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    return [*_sparse(kept.nonzero()[0], best[kept], len(best)), -inputs.max(2).T.sum(1, where=is_used, keepdims=True)]


@greedy_decoder.shape_rule
def greedy_decoder_shape(
    inputs: TensorType, sequence_length: TensorType, *, merge_repeated: bool, blank_index: int
) -> list[TensorType]:
    classes = shapes.with_rank(inputs.dims, 3, "the logits")[2]
    if classes is not None and not -classes <= blank_index < classes:
        raise OperandError(f"`blank_index` must be in [{-classes}, {classes}), got {blank_index}")
    return _decoded_types(inputs, sequence_length, 1)


@op("CTCBeamSearchDecoder", dtypes.FLOATS, widens=True)
def beam_search_decoder(
    inputs: Array, sequence_length: Indices, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> list[Array]:
    """The likeliest spellings that a beam finds, each a sparse tensor, and the logs of their probabilities.

    The blank is the last class. `merge_repeated` merges repeats once more, in what was spelled.
    """
    _within_lengths(inputs, sequence_length)
    found = [
        _search(_log_probabilities(inputs[:length, at]), beam_width, top_paths)
        for at, length in enumerate(sequence_length.tolist())
    ]
    parts = []
    for rank in range(top_paths):
        spelled = [spellings[rank] for spellings, _ in found]
        if merge_repeated:
            spelled = [[label for label, _ in itertools.groupby(labels)] for labels in spelled]
        rows = np.arange(len(found)).repeat(np.fromiter(map(len, spelled), int))
        parts.append(_sparse(rows, np.fromiter(itertools.chain(*spelled), np.int64), len(found)))
    scores = np.reshape([scores for _, scores in found], (-1, top_paths))
    return [*itertools.chain(*zip(*parts, strict=True)), scores]


@beam_search_decoder.shape_rule
def beam_search_shape(
    inputs: TensorType, sequence_length: TensorType, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[TensorType]:
    if not 1 <= top_paths <= beam_width:
        raise OperandError(f"`top_paths` must be between 1 and the beam's width of {beam_width}, got {top_paths}")
    return _decoded_types(inputs, sequence_length, top_paths)


def _search(log_probabilities: NDArray, width: int, wanted: int) -> tuple[list[list[int]], NDArray]:
    """Prefix beam search. A prefix is a node of a tree, scored for ending in a blank and in its label."""
    blank = log_probabilities.shape[1] - 1
    children: dict[tuple[int, int], int] = {}  # from a parent and a label. The root is 0.
    nodes, parents, lasts = np.array([0]), np.array([-1]), np.array([blank])
    on_blank, on_label = np.zeros(1), np.full(1, _NEVER)
    for step in log_probabilities:
        total, count = np.logaddexp(on_blank, on_label), len(nodes)
        grown = total[:, None] + step
        grown[np.arange(count), lasts] = on_blank + step[lasts]  # a label repeats only after a blank
        grown[:, blank] = _NEVER
        on_blank, on_label = total + step[blank], on_label + step[lasts]
        child, parent = _matches(parents, nodes)
        on_label[child] = np.logaddexp(on_label[child], grown[parent, lasts[child]])
        grown[parent, lasts[child]] = _NEVER
        scores = np.concatenate([np.logaddexp(on_blank, on_label), grown.ravel()])
        best = np.sort(np.argpartition(-scores, min(width, len(scores)) - 1)[:width])
        old, new = best[best < count], best[(best >= count) & (scores[best] != _NEVER)]
        sources, labels = np.divmod(new - count, blank + 1)
        steps = zip(nodes[sources].tolist(), labels.tolist(), strict=True)
        added = np.fromiter((children.setdefault(key, len(children) + 1) for key in steps), int)
        nodes, parents, lasts = np.r_[nodes[old], added], np.r_[parents[old], nodes[sources]], np.r_[lasts[old], labels]
        on_blank, on_label = np.r_[on_blank[old], np.full(len(new), _NEVER)], np.r_[on_label[old], scores[new]]
    if len(nodes) < wanted:
        raise OperandError(f"{wanted} paths were asked for, but the logits can spell only {len(nodes)}")
    total, origins = np.logaddexp(on_blank, on_label), list(children)
    best = np.argsort(-total, kind="stable")[:wanted]
    return [_spelling(node, origins) for node in nodes[best].tolist()], total[best]


def _matches(values: NDArray, distinct: NDArray) -> tuple[NDArray, NDArray]:
    """Which of `values` are among `distinct`, and where."""
    order = distinct.argsort()
    places = order[distinct.searchsorted(values, sorter=order) % len(order)]
    found = np.flatnonzero(distinct[places] == values)
    return found, places[found]


def _spelling(node: int, origins: Sequence[tuple[int, int]]) -> list[int]:
    labels = []
    while node:
        node, label = origins[node - 1]
        labels.append(label)
    return labels[::-1]


greedy_decoder.no_gradient()
beam_search_decoder.no_gradient()
