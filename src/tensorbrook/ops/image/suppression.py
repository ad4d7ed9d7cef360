"""Non-maximum suppression: choosing the best boxes, less those that overlap a better one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Static, op
from tensorbrook.core.shapes import Dim, Partial, TensorType, show
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.statics import as_scalar

Overlaps: TypeAlias = Callable[[Any, NDArray], NDArray]  # of chosen boxes with other ones, all by index

_FLOAT32 = frozenset({dtypes.float32})
_BLOCK = 128  # candidates that are compared with each other at once


def _intersection_over_union(boxes: NDArray) -> Overlaps:
    """Any two opposite corners give a box. One with no area overlaps nothing."""
    (top, left), (bottom, right) = (end(boxes[:, :2], boxes[:, 2:]).T for end in (np.minimum, np.maximum))
    areas = (bottom - top) * (right - left)

    def overlaps(a: Any, b: NDArray) -> NDArray:
        height = np.maximum(np.minimum(bottom[a], bottom[b]) - np.maximum(top[a], top[b]), 0)
        shared = height * np.maximum(np.minimum(right[a], right[b]) - np.maximum(left[a], left[b]), 0)
        return np.where(shared > 0, shared / (areas[a] + areas[b] - shared), 0)

    return overlaps


def _survivors(overlaps: Overlaps, scores: NDArray, most_overlap: NDArray, least_score: NDArray) -> Iterator[int]:
    """From the best score down. A block at a time, so that candidates which are never reached cost nothing."""
    candidates = np.flatnonzero(scores > least_score)
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
    chosen: list[int] = []
    for start in range(0, len(candidates), _BLOCK):
        block = candidates[start : start + _BLOCK]
        block = block[~(overlaps(np.array(chosen, np.intp)[:, None], block) > most_overlap).any(0)]
        clashes, beaten = overlaps(block[:, None], block) > most_overlap, np.zeros(len(block), bool)
        for at, index in enumerate(block.tolist()):
            if not beaten[at]:
                beaten |= clashes[at]
                chosen.append(index)
                yield index


def _softened(overlaps: Overlaps, scores: NDArray, sigma: NDArray, least_score: NDArray) -> Iterator[int]:
    """Soft suppression (Bodla et al., 2017): each choice lowers the `scores`, in place, of the boxes it overlaps."""
    candidates = np.arange(len(scores))
    while len(candidates := candidates[scores[candidates] > least_score]):
        best = candidates[scores[candidates].argmax()]
        yield best
        candidates = candidates[candidates != best]
        scores[candidates] *= np.exp(-0.5 / sigma * overlaps(best, candidates) ** 2)


def _first(indices: Iterator[int], count: int) -> NDArray:
    return np.fromiter(itertools.islice(indices, count), np.int32)


def _check_fraction(iou_threshold: NDArray) -> None:
    if not 0 <= iou_threshold <= 1:
        raise OperandError(f"iou_threshold must be in [0, 1], got {iou_threshold}")


def _count(value: Partial, what: str, least: int = 0) -> Dim:
    count = as_scalar(value, what)
    if count is not None and count < least:
        raise OperandError(f"{what} must be at least {least}, got {count}")
    return count


def _check_scalars(*thresholds: TensorType) -> None:
    for threshold in thresholds:
        shapes.with_rank(threshold.dims, 0, "a threshold")


@op("NonMaxSuppressionV5", frozenset({dtypes.float16, dtypes.float32}), widens=True)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_size: Static,
    iou_threshold: Array,
    score_threshold: Array,
    soft_nms_sigma: Array,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Array]:
    """The indices of the chosen boxes, their scores, and how many there are."""
    _check_fraction(iou_threshold)
    if not soft_nms_sigma >= 0:
        raise OperandError(f"soft_nms_sigma must not be negative, got {soft_nms_sigma}")
    overlaps, scores = _intersection_over_union(boxes), scores.copy()
    choose, strictness = (_softened, soft_nms_sigma) if soft_nms_sigma else (_survivors, iou_threshold)
    chosen = _first(choose(overlaps, scores, strictness, score_threshold), max_output_size)
    results = [chosen, scores[chosen]]
    if pad_to_max_output_size:
        results = [np.pad(x, (0, max_output_size - len(chosen))) for x in results]
    return [*results, np.array(len(chosen))]


@non_max_suppression.shape_rule
def non_max_suppression_shape(
    boxes: TensorType, scores: TensorType, max_output_size: Partial, *limits: TensorType, pad_to_max_output_size: bool
) -> list[TensorType]:
    (count,) = shapes.with_rank(scores.dims, 1, "scores")
    if not shapes.compatible(boxes.dims, (count, 4)):
        raise OperandError(f"boxes must have shape {show((count, 4))}, a row for each score; got {show(boxes.dims)}")
    _check_scalars(*limits)
    most = _count(max_output_size, "max_output_size")
    dims = (most if pad_to_max_output_size else None,)
    return [TensorType(dtypes.int32, dims), TensorType(scores.dtype, dims), TensorType(dtypes.int32, ())]


@op("NonMaxSuppressionWithOverlaps", _FLOAT32)
def non_max_suppression_with_overlaps(
    overlaps: Array, scores: Array, max_output_size: Static, overlap_threshold: Array, score_threshold: Array
) -> Array:
    """The indices of the chosen boxes, given how much each pair overlaps."""
    chosen = _survivors(lambda better, worse: overlaps[worse, better], scores, overlap_threshold, score_threshold)
    return _first(chosen, max_output_size)


@non_max_suppression_with_overlaps.shape_rule
def non_max_suppression_with_overlaps_shape(
    overlaps: TensorType, scores: TensorType, max_output_size: Partial, *limits: TensorType
) -> TensorType:
    shapes.merge(overlaps.dims, shapes.with_rank(scores.dims, 1, "scores") * 2, "overlaps and the pairs of scores")
    _check_scalars(*limits)
    _count(max_output_size, "max_output_size")
    return TensorType(dtypes.int32, (None,))


@op("CombinedNonMaxSuppression", _FLOAT32)
def combined_non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_size_per_class: Static,
    max_total_size: Static,
    iou_threshold: Array,
    score_threshold: Array,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Array]:
    """For each image, the best boxes of all classes, each class suppressed alone: boxes, scores, classes and count."""
    _check_fraction(iou_threshold)
    batch, _, classes = scores.shape
    room = min(max_total_size, max_output_size_per_class * classes) if pad_per_class else max_total_size
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    results = [np.zeros((batch, room, *rest), np.float32) for rest in ((4,), (), ())]
    counts = np.zeros(batch, np.int32)
    for image in range(batch):
        kept = np.zeros(scores.shape[1:], bool)
        for label in np.flatnonzero((scores[image] > score_threshold).any(0)):
            overlaps = _intersection_over_union(boxes[image, :, label])
            chosen = _survivors(overlaps, scores[image, :, label], iou_threshold, score_threshold)
            kept[_first(chosen, min(max_output_size_per_class, room)), label] = True
        labels, rows = np.nonzero(kept.T)
        best = np.argsort(-scores[image, rows, labels], kind="stable")[:room]
        where, counts[image] = (image, rows[best], labels[best]), len(best)
        for result, found in zip(results, (boxes[where], scores[where], labels[best]), strict=True):
            result[image, : len(best)] = found
    return [results[0].clip(0, 1) if clip_boxes else results[0], *results[1:], counts]


@combined_non_max_suppression.shape_rule
def combined_non_max_suppression_shape(
    boxes: TensorType,
    scores: TensorType,
    max_output_size_per_class: Partial,
    max_total_size: Partial,
    *limits: TensorType,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[TensorType]:
    batch, count, classes = shapes.with_rank(scores.dims, 3, "scores")
    if not any(shapes.compatible(boxes.dims, (batch, count, each, 4)) for each in (1, classes)):
        raise OperandError(f"boxes must be [batch, boxes, 1 or classes, 4] for scores {scores}, got {show(boxes.dims)}")
    _check_scalars(*limits)
    each, room = _count(max_output_size_per_class, "the size per class", 1), _count(max_total_size, "the total size", 1)
    if pad_per_class:
        room = None if room is None or each is None or classes is None else min(room, each * classes)
    floats = [TensorType(dtypes.float32, (batch, room, *rest)) for rest in ((4,), (), ())]
    return [*floats, TensorType(dtypes.int32, (batch,))]


non_max_suppression.no_gradient()
non_max_suppression_with_overlaps.no_gradient()
combined_non_max_suppression.no_gradient()
