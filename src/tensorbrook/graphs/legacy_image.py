"""The image functions whose TensorFlow 1 forms differ. Its resizing puts pixels at whole numbers, not at halves."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import binary
from tensorbrook.lib.creation import get_static_value
from tensorbrook.lib.image import boxes as box_functions
from tensorbrook.lib.image import patches, resizing, warping
from tensorbrook.lib.image.boxes import SampleDistortedBoundingBox
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.seeds import stream_of_seeds
from tensorbrook.ops.image import resizing as ops


class ResizeMethod:
    """The ways in which `resize_images` can work out a pixel."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_OPS = {
    "bilinear": ops.resize_bilinear,
    "nearest": ops.resize_nearest_neighbor,
    "bicubic": ops.resize_bicubic,
    "area": ops.resize_area,
}
_METHODS: dict[Any, Op] = dict([*_OPS.items(), *enumerate(_OPS.values())])  # by name, or by number


def _either(old: Any, new: Any, names: str) -> Any:
    if old is not None and new is not None:
        raise ValueError(f"Give only one of {names}")
    return new if old is None else old


def _resizer(method: Any, align_corners: bool) -> resizing.Resizer:
    if method not in _METHODS:
        raise ValueError(f"The resize method must be one of {', '.join(_OPS)}, or its number; got {method!r}")

    def resized(images: Tensor, size: Any) -> Tensor:
        known = get_static_value(size)
        if known is not None and images.shape[1:3].as_list() == known.tolist():
            return images  # in its own dtype
        return _METHODS[method](images, size, align_corners=bool(align_corners))

    return resized


@names_result
def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image, or each of a batch, with a new height and width. With `align_corners`, the corner pixels stay."""
    return resizing.resize_by(_resizer(method, align_corners), images, size, preserve_aspect_ratio)


def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Tensor:
    """As `tf.image.resize_with_pad`, by `resize_images`."""
    return resizing.resize_with_pad_by(_resizer(method, align_corners), image, target_height, target_width)


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch, resized by bilinear interpolation."""
    return _OPS["bilinear"](images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name)


def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch, resized by bicubic interpolation."""
    return _OPS["bicubic"](images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name)


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch, resized by copying the nearest pixel."""
    return _OPS["nearest"](images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name)


def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
    """A batch, resized by averaging what each pixel covers."""
    return ops.resize_area(images, size, align_corners=align_corners, name=name)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Any = None,
) -> Tensor:
    """As `tf.image.crop_and_resize`."""
    indices = _either(box_ind, box_indices, "box_ind and box_indices")
    return warping.crop_and_resize(image, boxes, indices, crop_size, method, extrapolation_value, name)


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    """As `tf.image.draw_bounding_boxes`."""
    return box_functions.draw_bounding_boxes(images, boxes, colors, name)


@names_result
def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """As `tf.image.extract_glimpse`, but an offset always places the middle of the window."""
    noise = "uniform" if uniform_noise else "gaussian"
    return warping.glimpse(
        input, size, offsets, centered=centered, normalized=normalized, uniform_noise=False, noise=noise, is_legacy=True
    )


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """As `tf.image.extract_patches`."""
    return patches.extract_patches(images, _either(ksizes, sizes, "ksizes and sizes"), strides, rates, padding, name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampleDistortedBoundingBox:
    """As `tf.image.sample_distorted_bounding_box`, with the op's own two seeds and no global one."""
    search = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    stream = stream_of_seeds(seed or 0, seed2 or 0, SampleDistortedBoundingBox, repr(search))
    return box_functions.sample_from(stream, image_size, bounding_boxes, min_object_covered, search, name)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Tensor:
    """As `tf.io.decode_raw`."""
    if out_type is None:
        raise ValueError("decode_raw needs `out_type`")
    return binary.decode_raw(_either(bytes, input_bytes, "bytes and input_bytes"), out_type, little_endian, name=name)
