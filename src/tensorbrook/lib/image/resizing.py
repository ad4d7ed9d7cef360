"""Resizing images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.heavy_ops import accelerate
from tensorbrook.lib.image.arguments import as_batch, as_float, larger, require, sides
from tensorbrook.lib.image.geometry import pad_to_bounding_box
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import floor, minimum, rint
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.image import resizing as ops

Resizer: TypeAlias = Callable[[Tensor, Any], Tensor]  # from a batch and a size


class ResizeMethod:
    """The ways in which `resize` can work out a pixel."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_FEW_ELEMENTS = 1 << 17
_INTERPOLATIONS = {"bilinear": ops.resize_bilinear, "bicubic": ops.resize_bicubic}
_FILTERS = {
    "bilinear": "triangle",
    "bicubic": "keyscubic",
    **{name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")},
}


def _work(images: Any, size_or_image: Any, **attrs: Any) -> int:
    """What NumPy's passes over the larger of operand and result cost. A small image is never worth compiling for."""
    height, width = size_or_image if isinstance(size_or_image, tuple) else size_or_image.shape[1:3]
    elements: int = max(images.size, len(images) * height * width * images.shape[3])
    return 128 * elements if elements > _FEW_ELEMENTS else 0


for _op in (
    *(ops.resize_nearest_neighbor_grad, ops.resize_bilinear, ops.resize_bilinear_grad),
    *(ops.resize_bicubic, ops.resize_bicubic_grad, ops.resize_area, ops.resize_area_grad),
):
    accelerate(_op, _work)


def _resizer(method: str, antialias: bool) -> Resizer:
    if method not in (methods := ("nearest", "area", *_FILTERS)):
        raise ValueError(f"The resize method must be one of {', '.join(methods)}; got {method!r}")

    def resized(images: Tensor, size: Any) -> Tensor:
        if method == "nearest":
            return ops.resize_nearest_neighbor(images, size, half_pixel_centers=True)
        if method == "area":
            return ops.resize_area(images, size)
        if method in _INTERPOLATIONS and not antialias:
            return _INTERPOLATIONS[method](images, size, half_pixel_centers=True)
        scale, filter = as_float(size) / as_float(sides(images)), _FILTERS[method]
        return ops.scale_and_translate(images, size, scale, [0.0, 0.0], kernel_type=filter, antialias=bool(antialias))

    return resized


def resize_by(resizer: Resizer, images: Any, size: Any, preserve_aspect_ratio: bool) -> Tensor:
    """`resize`, by any method."""
    images = convert(images)
    if images.dims is None:
        raise ValueError(
            "'images' contains no shape, and resizing needs its rank. Use tf.ensure_shape, or, if it is from "
            "decode_image, pass expand_animations=False."
        )
    if len(images.dims) in (3, 4) and 0 in images.dims[-3:]:
        raise refusal_like_an_op(f"images must have pixels and channels, got shape {shapes.show(images.dims)}")
    try:
        size = convert(size, dtypes.int32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`size` must be a vector of int32: {error}") from None
    if not shapes.compatible(size.dims, (2,)):
        raise ValueError(f"`size` must be a height and a width, got shape {shapes.show(size.dims)}")
    if preserve_aspect_ratio:
        present = as_float(sides(images))
        scales = as_float(size) / present
        size = cast(rint(minimum(scales[0], scales[1]) * present), dtypes.int32)
    return as_batch(lambda batch: resizer(batch, size), images)


@names_result
def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image, or each of a batch, with a new height and width. The result is float32, unless `method` is "nearest".

    With `preserve_aspect_ratio`, it is the largest of the same proportions that fits in `size`. With `antialias`,
    shrinking reads every pixel; "area" always does, and "nearest" never.
    """
    return resize_by(_resizer(method, antialias), images, size, preserve_aspect_ratio)


def resize_with_pad_by(resizer: Resizer, image: Any, target_height: Any, target_width: Any) -> Tensor:
    """`resize_with_pad`, by any method."""
    require(target_height > 0, "target_height must be > 0")
    require(target_width > 0, "target_width must be > 0")

    def fit(images: Tensor) -> Tensor:
        present, target = as_float(sides(images)), as_float([target_height, target_width])
        ratios = present / target
        fitted = present / larger(ratios[0], ratios[1])
        corner = larger(cast(floor((target - fitted) / 2), dtypes.int32), 0)
        resized = resizer(images, cast(floor(fitted), dtypes.int32))
        return pad_to_bounding_box(resized, corner[0], corner[1], target_height, target_width)

    return as_batch(fit, image)


def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: str = ResizeMethod.BILINEAR, antialias: bool = False
) -> Tensor:
    """An image, or each of a batch, resized in proportion to fit this size, and centred on black."""
    return resize_with_pad_by(_resizer(method, antialias), image, target_height, target_width)
