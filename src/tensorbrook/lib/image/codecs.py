"""Decoding and encoding JPEG, PNG, GIF, BMP and WebP.

A damaged file, or one that would decode to more than 2**29 elements, raises `InvalidArgumentError`. `channels` is 1 for
grey, 3 for RGB, 4 for RGBA, or 0 for what the file has.
"""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.image.arguments import as_images
from tensorbrook.lib.image.colors import convert_image_dtype
from tensorbrook.lib.math.reductions import reduce_all
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.text import as_text
from tensorbrook.ops.binary import decode_padded_raw
from tensorbrook.ops.image import codecs
from tensorbrook.ops.image.readers import JpegOptions


@names_result
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """An image from a file of any format. A GIF or WebP gives all its frames, unless `expand_animations` is false."""
    dtype = dtypes.as_dtype(dtype)
    stored = dtype if dtype in (dtypes.uint8, dtypes.float32) else dtypes.uint16
    image = codecs.decode_image(
        contents, channels=int(channels or 0), dtype=stored, expand_animations=bool(expand_animations)
    )
    return convert_image_dtype(image, dtype)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """A uint8 image, with each side `ratio` times shorter: 1, 2, 4 or 8.

    `dct_method` is a hint, which is followed unless the file has less colour than brightness. Then `fancy_upscaling`
    brings "INTEGER_ACCURATE" with it, and its absence "INTEGER_FAST".
    """
    options = JpegOptions(ratio, fancy_upscaling, try_recover_truncated, float(acceptable_fraction), dct_method)
    return codecs.decode_jpeg(contents, channels=int(channels or 0), name=name, **options._asdict())


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The part of what `decode_jpeg` gives that has the top, left, height and width in `crop_window`."""
    options = JpegOptions(ratio, fancy_upscaling, try_recover_truncated, float(acceptable_fraction), dct_method)
    return codecs.decode_and_crop_jpeg(
        contents, crop_window, channels=int(channels or 0), name=name, **options._asdict()
    )


def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """A uint8 or uint16 image."""
    return codecs.decode_png(contents, channels=int(channels or 0), dtype=dtypes.as_dtype(dtype), name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """A uint8 image."""
    return codecs.decode_bmp(contents, channels=int(channels or 0), name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """The uint8 [frames, height, width, 3] of an animation."""
    return codecs.decode_gif(contents, name=name)


def decode_webp(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """The [frames, height, width, channels] of an animation, of which a still image has one."""
    return codecs.decode_webp(contents, channels=int(channels or 0), dtype=dtypes.as_dtype(dtype), name=name)


def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """The height, width and channels of a JPEG, without decoding it."""
    return codecs.extract_jpeg_shape(contents, output_type=dtypes.as_dtype(output_type), name=name)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether a string starts as a JPEG does."""
    return reduce_all(decode_padded_raw(contents, 3, out_type=dtypes.uint8) == [0xFF, 0xD8, 0xFF], -1, name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG file from a uint8 image of 1 or 3 channels, at a `quality` from 0 to 100."""
    return codecs.encode_jpeg(
        convert(image, dtypes.uint8),
        format=format,
        quality=int(quality),
        progressive=bool(progressive),
        optimize_size=bool(optimize_size),
        chroma_downsampling=bool(chroma_downsampling),
        density_unit=density_unit,
        x_density=int(x_density),
        y_density=int(y_density),
        xmp_metadata=as_text(xmp_metadata),
        name=name,
    )


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """A PNG file from a uint8 or uint16 image of 1 to 4 channels, or from each of a batch. `compression` is zlib's."""
    return codecs.encode_png(as_images(image), compression=int(compression), name=name)
