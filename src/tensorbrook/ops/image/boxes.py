"""Ops that draw boxes, and choose them at random. A box is a top, left, bottom and right, as fractions of the image."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, Handle, Indices, op
from tensorbrook.core.shapes import TensorType, show
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops import philox
from tensorbrook.ops.random import advance, seeded

_FLOAT32 = frozenset({dtypes.float32})
_PALETTE = np.array(  # TensorFlow's, in RGBA
    [
        [1, 1, 0, 1],
        [0, 0, 1, 1],
        [1, 0, 0, 1],
        [0, 1, 0, 1],
        [0.5, 0, 0.5, 1],
        [0.5, 0.5, 0, 1],
        [0.5, 0, 0, 1],
        [0, 0, 0.5, 1],
        [0, 1, 1, 1],
        [1, 0, 1, 1],
    ]
)


@op("DrawBoundingBoxesV2", dtypes.FLOATS)
def draw_bounding_boxes(images: Array, boxes: AnyArray, colors: AnyArray) -> Array:
    """The images, with the outline of each box in the next of `colors`, or of a palette if there are none."""
    batch, height, width, channels = images.shape
    palette = _PALETTE if channels > 1 else np.ones((1, 1))
    canvas, colors = images.copy(), (colors if colors.size else palette)[:, :channels]
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64).tolist()
    for at in range(batch):
        for (top, left, bottom, right), color in zip(corners[at], itertools.cycle(colors)):
            if top <= bottom and left <= right and min(bottom, right) >= 0:
                canvas[at, [y for y in (top, bottom) if 0 <= y < height], max(left, 0) : right + 1] = color
                canvas[at, max(top, 0) : bottom + 1, [x for x in (left, right) if 0 <= x < width]] = color
    return canvas


@draw_bounding_boxes.shape_rule
def draw_bounding_boxes_shape(images: TensorType, boxes: TensorType, colors: TensorType) -> TensorType:
    batch, _, _, channels = shapes.with_rank(images.dims, 4, "images")
    if channels not in (None, 1, 3, 4):
        raise OperandError(f"images must have 1, 3 or 4 channels, got shape {show(images.dims)}")
    if not shapes.compatible(boxes.dims, (batch, None, 4)):
        raise OperandError(f"boxes must have shape {show((batch, None, 4))}, got {show(boxes.dims)}")
    if shapes.size_of(colors.dims) and (shapes.with_rank(colors.dims, 2, "colors")[1] or 0) < (channels or 0):
        raise OperandError(f"each color must have at least {channels} channels, got shape {show(colors.dims)}")
    return images


draw_bounding_boxes.no_gradient()


class _Search(NamedTuple):
    """The attributes of a search for a crop."""

    aspect_ratio_range: tuple[float, ...]
    area_range: tuple[float, ...]
    max_attempts: int
    use_image_if_no_bounding_boxes: bool


def _words(state: philox.State) -> Iterator[int]:
    for position in itertools.count(state.position):
        yield from philox.block(position, state.sequence, state.key)


def _propose(words: Iterator[int], height: int, width: int, search: _Search) -> NDArray | None:
    """A crop's corners in pixels. The draws and the float32 rounding are TensorFlow's, so that seeds agree."""
    narrowest, widest = np.array(search.aspect_ratio_range, np.float32)
    aspect = np.float32(next(words) % 2**23 / 2**23) * (widest - narrowest) + narrowest
    least, most = np.array(search.area_range, np.float32) * width * height
    if not 0 < least <= most:
        return None

    def columns(rows: int) -> int:
        return int(np.rint(rows * aspect))

    shortest, tallest = (int(np.rint(np.sqrt(area / aspect))) for area in (least, most))
    if columns(tallest) > width:
        tallest = int((width + 0.5 - 1e-7) / float(aspect))
        tallest -= columns(tallest) > width
    tallest = min(tallest, height)
    rows = shortest + next(words) % (tallest - shortest + 1) if shortest < tallest else tallest
    rows += bool(rows * columns(rows) < least)
    rows -= bool(rows * columns(rows) > most)
    size = rows, columns(rows)
    if not (least <= size[0] * size[1] <= most and 0 < size[0] <= height and 0 < size[1] <= width):
        return None
    top, left = (room and next(words) % room for room in (height - size[0], width - size[1]))
    return np.array([top, left, top + size[0], left + size[1]])


def _areas(corners: NDArray) -> Any:
    return np.maximum(corners[..., 2:] - corners[..., :2], 0).prod(-1).astype(np.float32)


def _sample(state: philox.State, shape: NDArray, boxes: NDArray, coverage: NDArray, search: _Search) -> list[NDArray]:
    height, width, _ = shape.tolist()
    if min(height, width) < 0 or not coverage >= 0:
        raise OperandError(f"image_size and min_object_covered must not be negative, got {shape} and {coverage}")
    if not ((boxes >= 0) & (boxes <= 1)).all():
        raise OperandError(f"the coordinates of boxes must be in [0, 1], got {boxes.min()} to {boxes.max()}")
    if not (boxes.size or search.use_image_if_no_bounding_boxes):
        raise OperandError("there are no bounding boxes: give some, or set use_image_if_no_bounding_boxes")
    whole, scale = np.array([0, 0, height, width]), np.array([height, width] * 2, np.float32)
    objects = (boxes.reshape(-1, 4) * scale).astype(np.int64) if boxes.size else whole[None]
    objects = objects[_areas(objects) > 0]

    def covers_enough(crop: NDArray) -> bool:
        shared = objects.clip(np.tile(crop[:2], 2), np.tile(crop[2:], 2))
        return bool((_areas(shared) / _areas(objects) >= coverage).any())

    words = _words(state)
    proposals = (_propose(words, height, width, search) for _ in range(search.max_attempts))
    crop = next((crop for crop in proposals if crop is not None and covers_enough(crop)), whole)
    return [np.append(crop[:2], 0), np.append(crop[2:] - crop[:2], -1), (crop.astype(np.float32) / scale)[None, None]]


@op("SampleDistortedBoundingBoxV2", _FLOAT32, effect=Effect.WRITES)
def sample_distorted_bounding_box(
    stream: Handle,
    image_size: Indices,
    bounding_boxes: Array,
    min_object_covered: Array,
    *,
    aspect_ratio_range: tuple[float, ...] = (0.75, 1.33),
    area_range: tuple[float, ...] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> list[Array]:
    """A random crop that covers enough of one of the boxes, or else the whole image: its start, its size, its box."""
    search = _Search(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(advance(stream, max_attempts), image_size, bounding_boxes, min_object_covered, search)


@op("StatelessSampleDistortedBoundingBox", _FLOAT32)
def stateless_sample_distorted_bounding_box(
    image_size: Indices,
    bounding_boxes: Array,
    min_object_covered: Array,
    seed: Indices,
    *,
    aspect_ratio_range: tuple[float, ...] = (0.75, 1.33),
    area_range: tuple[float, ...] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> list[Array]:
    """As SampleDistortedBoundingBoxV2, fixed by `seed`."""
    search = _Search(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(seeded(seed), image_size, bounding_boxes, min_object_covered, search)


def _sampled(image_size: TensorType, boxes: TensorType, coverage: TensorType, search: _Search) -> list[TensorType]:
    if not shapes.compatible(image_size.dims, (3,)) or not shapes.compatible(boxes.dims, (None, None, 4)):
        raise OperandError(f"wanted an image_size of shape [3] and boxes of [?, ?, 4], got {image_size} and {boxes}")
    shapes.with_rank(coverage.dims, 0, "min_object_covered")
    aspects, areas, attempts, _ = search
    if len(aspects) != 2 or min(aspects) <= 0:
        raise OperandError(f"aspect_ratio_range must be two positive numbers, got {list(aspects)}")
    if len(areas) != 2 or min(areas) <= 0 or max(areas) > 1:
        raise OperandError(f"area_range must be two numbers in (0, 1], got {list(areas)}")
    if attempts <= 0:
        raise OperandError(f"max_attempts must be positive, got {attempts}")
    return [*[TensorType(image_size.dtype, (3,))] * 2, TensorType(dtypes.float32, (1, 1, 4))]


@sample_distorted_bounding_box.shape_rule
def sample_shape(
    stream: TensorType, image_size: TensorType, boxes: TensorType, coverage: TensorType, **attrs: Any
) -> list[TensorType]:
    return _sampled(image_size, boxes, coverage, _Search(**attrs))


@stateless_sample_distorted_bounding_box.shape_rule
def stateless_sample_shape(
    image_size: TensorType, boxes: TensorType, coverage: TensorType, seed: TensorType, **attrs: Any
) -> list[TensorType]:
    if not shapes.compatible(seed.dims, (2,)):
        raise OperandError(f"seed must be two integers, got shape {show(seed.dims)}")
    return _sampled(image_size, boxes, coverage, _Search(**attrs))


sample_distorted_bounding_box.no_gradient()
stateless_sample_distorted_bounding_box.no_gradient()
