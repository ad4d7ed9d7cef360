"""Flipping, turning, cropping and padding, which move pixels without changing them."""

from __future__ import annotations

import functools
from typing import Any

from tensorbrook.control.branches import switch_case
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.creation import get_static_value, range_
from tensorbrook.lib.image.arguments import as_batch, image_or_batch, larger, require, sides, size_along
from tensorbrook.lib.indexing import slice_
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result

VERTICAL, HORIZONTAL = -3, -2


def flip_left_right(image: Any) -> Tensor:
    """An image, or each of a batch, mirrored from left to right."""
    return arrays.reverse(image_or_batch(image), [HORIZONTAL])


def flip_up_down(image: Any) -> Tensor:
    """An image, or each of a batch, upside down."""
    return arrays.reverse(image_or_batch(image), [VERTICAL])


def transpose(image: Any, name: str | None = None) -> Tensor:
    """An image, or each of a batch, with its rows as columns."""
    image = image_or_batch(image)
    if image.ndim is not None:
        return arrays.transpose(image, (1, 0, 2) if image.ndim == 3 else (0, 2, 1, 3), name=name)
    rows = arrays.rank(image) - 3
    return arrays.transpose(image, arrays.concat([range_(rows), [rows + 1, rows, rows + 2]], 0), name=name)


def _turned(image: Tensor, quarters: int) -> Tensor:
    if quarters % 2:
        return arrays.reverse(transpose(image), [VERTICAL if quarters == 1 else HORIZONTAL])
    return arrays.reverse(image, [VERTICAL, HORIZONTAL]) if quarters else image


@names_result
def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """An image, or each of a batch, turned anticlockwise by `k` right angles."""
    image, k = image_or_batch(image), convert(k, dtypes.int32)
    k.shape.assert_has_rank(0)
    if (known := get_static_value(k)) is not None:
        return _turned(image, int(known) % 4)
    turned: Tensor = switch_case(k % 4, [functools.partial(_turned, image, quarters) for quarters in range(4)])
    return turned


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of an image, or of each of a batch, that has this size and top left corner."""

    def crop(images: Tensor) -> Tensor:
        box = ("height", offset_height, target_height), ("width", offset_width, target_width)
        for (side, offset, target), length in zip(box, sides(images), strict=True):
            require(offset >= 0, f"offset_{side} must be >= 0")
            require(target > 0, f"target_{side} must be > 0")
            require(offset + target <= length, f"the image's {side} must be >= target_{side} + offset_{side}")
        size = [size_along(images, 0), target_height, target_width, size_along(images, 3)]
        return slice_(images, [0, offset_height, offset_width, 0], size)

    return as_batch(crop, image)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """An image, or each of a batch, at this offset in a black one of this size."""

    def pad(images: Tensor) -> Tensor:
        box = ("height", offset_height, target_height), ("width", offset_width, target_width)
        borders = []
        for (side, offset, target), length in zip(box, sides(images), strict=True):
            borders.append([offset, rest := target - offset - length])
            require(offset >= 0, f"offset_{side} must be >= 0")
            require(rest >= 0, f"the image's {side} must be <= target_{side} - offset_{side}")
        padded = arrays.pad(images, [[0, 0], *borders, [0, 0]])
        padded.set_shape([None, *(get_static_value(convert(side)) for side in (target_height, target_width)), None])
        return padded

    return as_batch(pad, image)


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """An image, or each of a batch, brought to this size by cropping or padding evenly on both sides."""

    def fit(images: Tensor) -> Tensor:
        height, width = sides(images)
        extra_rows, extra_columns = larger(height - target_height, 0), larger(width - target_width, 0)
        rows, columns = height - extra_rows, width - extra_columns
        middle = crop_to_bounding_box(images, extra_rows // 2, extra_columns // 2, rows, columns)
        top, left = (target_height - rows) // 2, (target_width - columns) // 2
        return pad_to_bounding_box(middle, top, left, target_height, target_width)

    return as_batch(fit, image)


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle of an image, or of each of a batch: `central_fraction` of its height and of its width."""
    known = get_static_value(central_fraction) if is_tensor_like(central_fraction) else central_fraction
    fraction = cast(central_fraction, dtypes.float64) if known is None else float(known)
    require((fraction > 0) & (fraction <= 1), "central_fraction must be within (0, 1]")
    if known == 1:
        return convert(image)

    def margin(length: Any) -> Any:
        if known is not None and isinstance(length, int):
            return int((length - length * fraction) / 2)
        length = cast(length, dtypes.float64)
        return cast((length - length * fraction) / 2, dtypes.int32)

    def crop(images: Tensor) -> Tensor:
        height, width = sides(images)
        top, left = margin(height), margin(width)
        return crop_to_bounding_box(images, top, left, height - 2 * top, width - 2 * left)

    return as_batch(crop, image)
