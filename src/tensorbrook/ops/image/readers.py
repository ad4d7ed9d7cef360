"""Image files as arrays of [frames, height, width, channels], through Pillow, which is imported on first use.

The format comes from the contents. Metadata, such as orientation and colour profiles, is ignored, as in TensorFlow.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core.errors import OperandError
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.image import png

MOST_SAMPLES = 1 << 29  # frames x height x width x channels; TensorFlow has the same limit for JPEG

_SIGNATURES = {b"\xff\xd8\xff": "JPEG", png.SIGNATURE: "PNG", b"GIF8": "GIF", b"BM": "BMP"}
_END_OF_JPEG = b"\xff\xd9"
_JPEG_COLOR_MARKERS = (b"\xff\xe0", b"\xff\xee")  # JFIF's and Adobe's, which say what the channels are
_LUMA = np.array([9797, 19234, 3737], np.uint32)  # libpng's weights, out of 2**15
_BROKEN = (OSError, SyntaxError, ValueError, EOFError, LookupError, struct.error, zlib.error)  # Pillow raises them all


class JpegOptions(NamedTuple):
    """The attributes of DecodeJpeg."""

    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1.0
    dct_method: str = ""


def format_of(data: bytes) -> str:
    """The name of a file's format."""
    if data[:4] + data[8:12] == b"RIFFWEBP":
        return "WebP"
    for signature, name in _SIGNATURES.items():
        if data.startswith(signature):
            return name
    found = f"it starts with {data[:12]!r}" if data else "it is empty"
    raise OperandError(f"Unknown image file format: wanted JPEG, PNG, GIF, BMP or WebP, but {found}")


@contextlib.contextmanager
def opened(data: bytes, format: str) -> Iterator[Any]:
    """A Pillow image of which only the header has been read. Any failure to read the rest is an `OperandError`."""
    from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    # `Image.open` would apply a size limit that is global, and so the program's own to set.
    reader: Any = {
        "JPEG": JpegImagePlugin.JpegImageFile,
        "PNG": PngImagePlugin.PngImageFile,
        "GIF": GifImagePlugin.GifImageFile,
        "BMP": BmpImagePlugin.BmpImageFile,
        "WebP": WebPImagePlugin.WebPImageFile,
    }[format]
    try:
        yield reader(io.BytesIO(data))
    except Image.DecompressionBombError as error:
        raise OperandError(f"the {format} is too large: {error}") from None
    except _BROKEN as error:
        raise OperandError(f"the {format} is damaged or cut short: {error}") from None


def _check_size(*shape: int) -> None:
    if math.prod(shape) > MOST_SAMPLES:
        raise OperandError(f"the image is too large: its shape is {list(shape)}, and the limit is 2**29 elements")


def _pixels(image: Any, mode: str | None = None) -> NDArray:
    return np.atleast_3d(image if mode in (None, image.mode) else image.convert(mode))


def without_metadata(jpeg: bytes) -> bytes:
    """The file less its leading EXIF, ICC and like segments, which Pillow would parse and complain of."""
    kept, start = [jpeg[:2]], 2
    while b"\xff\xe0" <= (marker := jpeg[start : start + 2]) <= b"\xff\xef":
        end = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        if marker in _JPEG_COLOR_MARKERS:
            kept.append(jpeg[start:end])
        start = end
    return b"".join([*kept, jpeg[start:]])


def _can_smooth_color(jpeg: Any) -> bool:
    """Whether colour has fewer samples than brightness, and enough of them across for libjpeg to interpolate."""
    across, down = (len({layer[at] for layer in jpeg.layer}) > 1 for at in (1, 2))
    return bool(jpeg.mode != "L" and (jpeg.width > 4 if across else down))


def _read_jpeg(data: bytes, channels: int, options: JpegOptions) -> NDArray:
    with opened(without_metadata(data) + _END_OF_JPEG * options.try_recover_truncated, "JPEG") as image:
        _check_size(image.height, image.width, max(channels, min(image.layers, 3)))
        size = tuple(-(-length // options.ratio) for length in image.size)
        image.draft("L" if channels == 1 else None, tuple(max(length // options.ratio, 1) for length in image.size))
        # Pillow has one switch for both the fast DCT, TensorFlow's default, and blocky upsampling of colour.
        is_fast = not options.fancy_upscaling if _can_smooth_color(image) else options.dct_method != "INTEGER_ACCURATE"
        image.decoderconfig = (image.decoderconfig[0], int(is_fast))
        try:
            image.load()
        except OSError:
            image.tile = []  # keep the rows that were read; the others are black
            rows = np.flatnonzero(_pixels(image).any((1, 2))).max(initial=-1) + 1
            if options.acceptable_fraction >= 1 or rows < options.acceptable_fraction * image.height:
                raise
        pixels = _pixels(image if image.size == size else image.resize(size))
        if image.mode != "CMYK":
            return pixels
        light = (~pixels if "adobe" in image.info else pixels).astype(np.uint16)  # Pillow inverts every such file
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _png_bytes(file: png.Png, raw_mode: str) -> NDArray:
    """One byte of each 16-bit sample; or both, for grey with alpha."""
    with opened(file.stripped(), "PNG") as image:
        image.tile = [tile._replace(args=raw_mode) for tile in image.tile]
        return _pixels(image)


def _read_png(data: bytes, channels: int) -> NDArray:
    file = png.parse(data)
    key = file.body(b"tRNS")
    is_palette = file.color_type == png.PALETTE
    _check_size(file.height, file.width, max(channels, 3 + bool(key) if is_palette else file.samples))
    with opened(file.stripped(), "PNG") as image:
        pixels = _pixels(image, "L" if image.mode == "1" else None)
        # Pillow leaves missing rows black, and says nothing.
        if not pixels[-2:].any((1, 2)).all() and not file.has_every_row():
            raise OperandError("the PNG is damaged: it has too few rows")
        if is_palette:
            return _pixels(image, "RGBA" if key else "RGB")
    if file.depth == 16 and file.color_type == png.GREY_ALPHA:
        pixels = _png_bytes(file, "RGBA").view(">u2").astype(np.uint16)
    elif file.depth == 16 and file.color_type != png.GREY:
        pixels = pixels.astype(np.uint16) << 8 | _png_bytes(file, f"{image.mode};16L")
    if channels == 4 and file.color_type in (png.GREY, png.RGB) and len(key) == 2 * file.samples:
        opaque = np.iinfo(pixels.dtype).max
        transparent = np.frombuffer(key, ">u2") * (opaque // (2**file.depth - 1))
        return np.dstack([pixels, ((pixels != transparent).any(-1) * opaque).astype(pixels.dtype)])
    return pixels


def _read_bmp(data: bytes, channels: int) -> NDArray:
    with opened(data, "BMP") as image:
        _check_size(image.height, image.width, max(channels, 3))
        (tile,) = image.tile
        if tile.args[0] == "BGRX":  # TensorFlow takes the spare byte for alpha
            stored = np.frombuffer(data, np.uint8, image.height * image.width * 4, tile.offset)
            return stored.reshape(image.height, image.width, 4)[:: tile.args[-1], :, [2, 1, 0, 3]]
        return _pixels(image, {"1": "L", "P": "RGB"}.get(image.mode))


def _read_animation(data: bytes, format: str, channels: int, most_frames: int | None) -> NDArray:
    from PIL import ImageSequence

    with opened(data, format) as image:
        _check_size(image.height, image.width, max(channels, 3))
        count = most_frames or image.n_frames
        has_alpha = channels == 4 or (format == "WebP" and (image.mode == "RGBA" or image.is_animated))
        frames = []
        for frame in itertools.islice(ImageSequence.Iterator(image), count):
            _check_size(count, frame.height, frame.width, 3 + has_alpha)
            pixels = _pixels(frame, "RGBA")
            shown = pixels * (pixels[..., 3:] > 0) if format == "GIF" else pixels
            frames.append(shown[..., : 3 + has_alpha])
        return np.stack(frames)


def _with_channels(pixels: NDArray, channels: int) -> NDArray:
    """Grey or colour, each with or without alpha, as 1, 3 or 4 channels."""
    present = pixels.shape[-1]
    if channels in (0, present):
        return pixels
    color = pixels[..., : 1 if present < 3 else 3]
    if channels == 1:
        rounding = (1 << 14) * (pixels.dtype != np.uint8)
        return color if present < 3 else ((color @ _LUMA + rounding) >> 15).astype(pixels.dtype)[..., None]
    result = np.empty((*pixels.shape[:-1], channels), pixels.dtype)
    result[..., :3] = color
    result[..., 3:] = np.iinfo(pixels.dtype).max if present % 2 else pixels[..., -1:]
    return result


def read(data: bytes, channels: int, options: JpegOptions, most_frames: int | None = None) -> NDArray:
    """The frames, as uint8 or, from a PNG that has 16 bits, uint16. With `channels` 0 they have the file's own."""
    format = format_of(data)
    if format == "JPEG":
        frames = _read_jpeg(data, channels, options)[None]
    elif format == "PNG":
        frames = _read_png(data, channels)[None]
    elif format == "BMP":
        frames = _read_bmp(data, channels)[None]
    else:
        frames = _read_animation(data, format, channels, most_frames)
    return _with_channels(frames, channels)
