"""Bounding boxes, each a top, left, bottom and right: choosing among them, drawing them, and sampling crops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook.control.functional import map_fn
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import range_, zeros
from tensorbrook.lib.image.arguments import as_float, size_along
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_any, reduce_prod
from tensorbrook.lib.seeds import stream_for, stream_of_seeds
from tensorbrook.ops.comparison import select
from tensorbrook.ops.image import boxes as ops
from tensorbrook.ops.image import suppression

_JUST_BELOW_ONE = 1 - 2.0**-24


class CombinedNonMaxSuppression(NamedTuple):
    """The chosen boxes of each image, of which the first `valid_detections` are real and the rest zeros."""

    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


class SampleDistortedBoundingBox(NamedTuple):
    """A crop, as arguments for `tf.slice` and as a box for `draw_bounding_boxes`."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def suppress(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    *,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Sequence[Tensor]:
    """NonMaxSuppressionV5, of which every earlier version is a part."""
    boxes = convert(boxes, hint=dtypes.float32)
    limits = [cast(limit, boxes.dtype) for limit in (iou_threshold, score_threshold, soft_nms_sigma)]
    operands = boxes, convert(scores, hint=boxes.dtype), max_output_size, *limits
    return suppression.non_max_suppression.results(*operands, pad_to_max_output_size=pad_to_max_output_size, name=name)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, less any whose intersection over union with a chosen one is over the threshold."""
    return suppress(boxes, scores, max_output_size, iou_threshold, score_threshold, name=name)[0]


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """As `non_max_suppression`, with the scores too. With a positive sigma, overlaps lower scores and remove no box."""
    indices, kept, _ = suppress(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma, name=name
    )
    return indices, kept


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """As `non_max_suppression`, from a matrix of how much each pair of boxes overlaps."""
    operands = convert(overlaps, dtypes.float32), scores, max_output_size, overlap_threshold, score_threshold
    return suppression.non_max_suppression_with_overlaps(*operands, name=name)


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """As `non_max_suppression`, with the count too, for any batch if the indices are padded with zeros.

    Here an overlap equal to the threshold suppresses, and a box with no positive coordinate is padding. The last two
    arguments tune TensorFlow's algorithm, and no result depends on them.
    """
    boxes, scores = as_float(boxes), as_float(scores)
    if not pad_to_max_output_size and (boxes.ndim or 0) > 2:
        raise ValueError("pad_to_max_output_size must be True for a batch of boxes")
    count, batch = size_along(boxes, -2), arrays.shape(boxes)[:-2]
    is_candidate = (scores > as_float(score_threshold)) & reduce_any(boxes > 0, -1)
    scores = select(is_candidate, -as_float(range_(count)) if sorted_input else scores, -math.inf)
    threshold = as_float(iou_threshold) * _JUST_BELOW_ONE

    def choose(pair: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        pad = bool(pad_to_max_output_size)
        indices, _, valid = suppress(
            pair[0], pair[1], max_output_size, threshold, pad_to_max_output_size=pad, name=name
        )
        return indices, valid

    if boxes.ndim == 2 or not pad_to_max_output_size:
        return choose([boxes, scores])
    images = reduce_prod(batch)
    rows = arrays.reshape(boxes, [images, count, 4]), arrays.reshape(scores, [images, count])
    indices, valid = map_fn(choose, rows, fn_output_signature=(dtypes.int32, dtypes.int32))
    return arrays.reshape(indices, arrays.concat([batch, [max_output_size]], 0)), arrays.reshape(valid, batch)


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    """Suppress within each class of each image, and keep the best of all classes.

    `scores` is [batch, boxes, classes], and `boxes` is [batch, boxes, classes or 1, 4].
    """
    sizes = max_output_size_per_class, max_total_size
    operands = convert(boxes, dtypes.float32), scores, *sizes, iou_threshold, score_threshold
    attrs = {"pad_per_class": bool(pad_per_class), "clip_boxes": bool(clip_boxes)}
    return CombinedNonMaxSuppression(*suppression.combined_non_max_suppression.results(*operands, name=name, **attrs))


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """A batch of float images with outlines of their boxes, in fractions of the image. `colors` is used in a cycle."""
    colors = zeros([0, 4]) if colors is None else convert(colors, dtypes.float32)
    return ops.draw_bounding_boxes(images, convert(boxes, dtypes.float32), colors, name=name)


def _search(aspects: Any, areas: Any, attempts: Any, use_image: Any) -> dict[str, Any]:
    ranges = {"aspect_ratio_range": aspects, "area_range": areas}
    attrs: dict[str, Any] = {key: tuple(map(float, pair)) for key, pair in ranges.items() if pair is not None}
    attrs["use_image_if_no_bounding_boxes"] = bool(use_image)
    return attrs if attempts is None else attrs | {"max_attempts": int(attempts)}


def sample_from(
    stream: Tensor, image_size: Any, boxes: Any, coverage: Any, search: Sequence[Any], name: str | None
) -> SampleDistortedBoundingBox:
    """`sample_distorted_bounding_box`, from a given stream. `search` has its next four arguments."""
    operands = stream, image_size, convert(boxes, dtypes.float32), coverage
    return SampleDistortedBoundingBox(
        *ops.sample_distorted_bounding_box.results(*operands, name=name, **_search(*search))
    )


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampleDistortedBoundingBox:
    """A random crop that covers `min_object_covered` of one of the [batch, count, 4] boxes, or else the whole image.

    By default its width is 0.75 to 1.33 of its height, it has 0.05 to 1 of the area, and there are 100 attempts. With
    a `seed` of 0 the crops never repeat, whatever the global seed.
    """
    search = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    stream = stream_for(seed, ops.sample_distorted_bounding_box, repr(search)) if seed else stream_of_seeds(0, 0)
    return sample_from(stream, image_size, bounding_boxes, min_object_covered, search, name)


def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampleDistortedBoundingBox:
    """As `sample_distorted_bounding_box`, fixed by `seed`."""
    operands = image_size, convert(bounding_boxes, dtypes.float32), min_object_covered, seed
    attrs = _search(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return SampleDistortedBoundingBox(
        *ops.stateless_sample_distorted_bounding_box.results(*operands, name=name, **attrs)
    )
