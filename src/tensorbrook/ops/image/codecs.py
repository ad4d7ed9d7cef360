"""Ops that decode and encode image files. As in TensorFlow, a decoder takes any format, whatever its own name."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array, Indices, Static, op
from tensorbrook.core.shapes import Partial, TensorType, show
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.image import png, readers
from tensorbrook.ops.image.readers import JpegOptions

_STRING = frozenset({dtypes.string})
_UINT8 = frozenset({dtypes.uint8})
_LONGEST_JPEG_SIDE = 65500
_DEFAULTS = JpegOptions()


def _still(data: bytes, channels: int, options: JpegOptions = _DEFAULTS, dtype: DType = dtypes.uint8) -> NDArray:
    frames = readers.read(data, channels, options)
    if len(frames) > 1:
        raise OperandError(f"the image is an animation of {len(frames)} frames: use decode_gif or decode_image")
    return _as_dtype(frames[0], dtype, data)


def _as_dtype(pixels: NDArray, dtype: DType, data: bytes) -> NDArray:
    if pixels.dtype == dtype.numpy:
        return pixels
    if dtype is dtypes.uint8:
        return (pixels >> 8).astype(np.uint8)
    if dtype is dtypes.uint16:  # TensorFlow stretches a PNG to the full range, and shifts the other formats
        return pixels * np.uint16(257 if data.startswith(png.SIGNATURE) else 256)
    return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)


@op("DecodeImage", _STRING)
def decode_image(
    contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8, expand_animations: bool = True
) -> Array:
    """An image; or, from a GIF or WebP if `expand_animations`, its frames."""
    data = contents.item()
    frames = readers.read(data, channels, _DEFAULTS, None if expand_animations else 1)
    has_frames = expand_animations and readers.format_of(data) in ("GIF", "WebP")
    return _as_dtype(frames if has_frames else frames[0], dtype, data)


@op("DecodeJpeg", _STRING)
def decode_jpeg(
    contents: Array,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
) -> Array:
    """An image, with each side `ratio` times shorter."""
    options = JpegOptions(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return _still(contents.item(), channels, options)


@op("DecodeAndCropJpeg", _STRING)
def decode_and_crop_jpeg(
    contents: Array,
    crop_window: Static,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
) -> Array:
    """The part of an image that has this top, left, height and width."""
    options = JpegOptions(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    image, (top, left, height, width) = _still(contents.item(), channels, options), crop_window
    if top + height > image.shape[0] or left + width > image.shape[1]:
        raise OperandError(f"crop_window {show(crop_window)} reaches outside an image of shape {show(image.shape)}")
    return image[top : top + height, left : left + width].copy()


@op("DecodePng", _STRING)
def decode_png(contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Array:
    """An image."""
    return _still(contents.item(), channels, dtype=dtype)


@op("DecodeBmp", _STRING)
def decode_bmp(contents: Array, *, channels: int = 0) -> Array:
    """An image."""
    return _still(contents.item(), channels)


@op("DecodeGif", _STRING)
def decode_gif(contents: Array) -> Array:
    """The frames of an animation, in RGB."""
    return _as_dtype(readers.read(contents.item(), 3, _DEFAULTS), dtypes.uint8, contents.item())


@op("DecodeWebP", _STRING)
def decode_webp(contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Array:
    """The frames of an animation, of which a still image has one."""
    return _as_dtype(readers.read(contents.item(), channels, _DEFAULTS), dtype, contents.item())


def _decoded(
    contents: TensorType, *, channels: int = 0, dtype: DType = dtypes.uint8, ratio: int = 1, **attrs: Any
) -> TensorType:
    shapes.with_rank(contents.dims, 0, "contents")
    if dtype not in (dtypes.uint8, dtypes.uint16, dtypes.float32):
        raise DTypeError(f"dtype must be uint8, uint16 or float32, got {dtype.name}")
    _require_one_of(channels, (0, 1, 3, 4), "channels")
    _require_one_of(ratio, (1, 2, 4, 8), "ratio")
    _require_one_of(attrs.get("dct_method", ""), ("", "INTEGER_FAST", "INTEGER_ACCURATE"), "dct_method")
    return TensorType(dtype, None if attrs.get("expand_animations") else (None, None, channels or None))


def _require_one_of(value: Any, allowed: tuple[Any, ...], what: str) -> None:
    if value not in allowed:
        raise OperandError(f"{what} must be one of {', '.join(map(repr, allowed))}; got {value!r}")


def _decoded_frames(contents: TensorType, *, channels: int = 3, **attrs: Any) -> TensorType:
    return TensorType(_decoded(contents, channels=channels, **attrs).dtype, (None, None, None, channels or None))


@decode_and_crop_jpeg.shape_rule
def decode_and_crop_jpeg_shape(contents: TensorType, crop_window: Partial, **attrs: Any) -> TensorType:
    window = (None,) * 4 if crop_window is None else shapes.as_dims(crop_window, "crop_window") or ()
    if len(window) != 4 or 0 in window[2:]:
        raise OperandError(f"crop_window must be a top, a left, and a positive height and width; got {show(window)}")
    return TensorType(_decoded(contents, **attrs).dtype, (*window[2:], attrs["channels"] or None))


for _decoder in (decode_image, decode_jpeg, decode_png, decode_bmp):
    _decoder.shape_rule(_decoded)
decode_gif.shape_rule(_decoded_frames)
decode_webp.shape_rule(_decoded_frames)


@op("ExtractJpegShape", _STRING)
def extract_jpeg_shape(contents: Array, *, output_type: DType = dtypes.int32) -> Array:
    """The height, width and channels of a JPEG, from its header."""
    with readers.opened(readers.without_metadata(contents.item()), "JPEG") as image:
        return np.array([image.height, image.width, image.layers])


@extract_jpeg_shape.shape_rule
def extract_jpeg_shape_shape(contents: TensorType, *, output_type: DType) -> TensorType:
    shapes.with_rank(contents.dims, 0, "contents")
    if output_type not in dtypes.INDICES:
        raise DTypeError(f"output_type must be int32 or int64, got {output_type.name}")
    return TensorType(output_type, (3,))


def _saved(pixels: NDArray, format: str, **options: Any) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, format, **options)
    return file.getvalue()


@op("EncodeJpeg", _UINT8)
def encode_jpeg(
    image: Array,
    *,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Array:
    """A JPEG file."""
    if not 0 <= quality <= 100:
        raise OperandError(f"quality must be in [0, 100], got {quality}")
    is_subsampled = chroma_downsampling and image.shape[-1] == 3
    options = {"quality": quality, "progressive": progressive, "optimize": optimize_size}
    metadata = {"dpi": (x_density, y_density), "xmp": xmp_metadata.encode()}
    data = _saved(image, "JPEG", subsampling="4:2:0" if is_subsampled else "4:4:4", **options, **metadata)
    # Pillow knows only inches. The unit is byte 13, in the JFIF header.
    return np.array(data if density_unit == "in" else data[:13] + b"\2" + data[14:], object)


@encode_jpeg.shape_rule
def encode_jpeg_shape(image: TensorType, *, format: str = "", density_unit: str = "in", **attrs: Any) -> TensorType:
    _require_one_of(format, ("", "grayscale", "rgb"), "format")
    _require_one_of(density_unit, ("in", "cm"), "density_unit")
    *sides, channels = shapes.with_rank(image.dims, 3, "image")
    if channels is not None:
        _require_one_of(channels, {"grayscale": (1,), "rgb": (3,)}.get(format, (1, 3)), "the image's channels")
    if any(side is not None and not 0 < side <= _LONGEST_JPEG_SIDE for side in sides):
        raise OperandError(f"each side of a JPEG has 1 to {_LONGEST_JPEG_SIDE} pixels, got shape {show(image.dims)}")
    return TensorType(dtypes.string, ())


@op("EncodeJpegVariableQuality", _UINT8)
def encode_jpeg_variable_quality(images: Array, quality: Indices) -> Any:
    """A JPEG file."""
    return encode_jpeg.kernel(images, quality=int(quality))


@encode_jpeg_variable_quality.shape_rule
def encode_jpeg_variable_quality_shape(images: TensorType, quality: TensorType) -> TensorType:
    shapes.with_rank(quality.dims, 0, "quality")
    return encode_jpeg_shape(images)


@op("EncodePng", frozenset({dtypes.uint8, dtypes.uint16}))
def encode_png(image: Array, *, compression: int = -1) -> Array:
    """A PNG file for each image along the last three axes."""
    files = np.empty(image.shape[:-3], object)
    for at in np.ndindex(files.shape):
        is_deep = image.dtype == np.uint16
        files[at] = (
            png.encode_16_bit(image[at], compression)
            if is_deep
            else _saved(image[at], "PNG", compress_level=compression)
        )
    return files


@encode_png.shape_rule
def encode_png_shape(image: TensorType, *, compression: int) -> TensorType:
    shapes.require_rank_at_least(image.dims, 3, "image")
    if image.dims and (0 in image.dims[-3:] or (image.dims[-1] or 0) > 4):
        raise OperandError(f"an image must have pixels, and 1 to 4 channels; got shape {show(image.dims)}")
    if not -1 <= compression <= 9:
        raise OperandError(f"compression must be in [-1, 9], got {compression}")
    return TensorType(dtypes.string, image.dims and image.dims[:-3])
