"""Reading images, audio and bytes: files as they are really saved, damaged ones, and ones that are too large."""

import contextlib
import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import tensorbrook as tf

Refused = tf.errors.InvalidArgumentError
PIXELS = np.random.default_rng(0).integers(0, 256, (24, 20, 4), np.uint8)
RGBA = Image.fromarray(PIXELS)
RGB = RGBA.convert("RGB")
FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def grey_png(width, height, rows, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + extra + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def wav(samples, encoding=1, bits=16, before=b"", length=None):
    tail = struct.pack("<HHIH14x", 22, bits, 0, 1) if encoding == 0xFFFE else b""
    format = struct.pack("<HHIIHH", encoding, 1, 8000, 1000 * bits, bits // 8, bits) + tail
    data = b"data" + struct.pack("<I", length or len(samples)) + samples
    return b"RIFF\0\0\0\0WAVE" + before + b"fmt " + struct.pack("<I", len(format)) + format + data


@pytest.mark.parametrize(
    ("format", "mode", "channels"),
    [("PNG", "1", 1), ("PNG", "LA", 2), ("PNG", "P", 3), ("PNG", "RGBA", 4), ("BMP", "P", 3), ("BMP", "RGBA", 4)],
)
def test_lossless_files_in_every_mode(format, mode, channels):
    image = (RGBA if "A" in mode else RGB).convert(mode)
    file = saved(image, format)
    assert tf.io.decode_image(file).shape == (24, 20, channels)
    np.testing.assert_array_equal(tf.io.decode_image(file, 4), image.convert("RGBA"))
    np.testing.assert_allclose(tf.io.decode_jpeg(file, 1)[..., 0], np.int32(image.convert("L")), atol=1)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_are_kept(channels):
    pixels = np.random.default_rng(1).integers(0, 2**16, (5, 6, channels), np.uint16)
    file = tf.io.encode_png(pixels)
    np.testing.assert_array_equal(tf.io.decode_png(file, dtype=tf.uint16), pixels)
    np.testing.assert_array_equal(tf.io.decode_png(file), pixels >> 8)


def test_a_transparent_color_and_damaged_metadata():
    file = grey_png(2, 1, b"\0\7\11", chunk(b"tRNS", b"\0\7") + chunk(b"tEXt", b"a\0b")[:-1] + b"?")
    assert tf.io.decode_png(file + b"trailing", 4).numpy().tolist() == [[[7, 7, 7, 0], [9, 9, 9, 255]]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {"progressive": True}), ("RGB", {"exif": b"Exif\0\0II*\0\xff\0\0\0"}), ("CMYK", {}), ("L", {})],
)
def test_jpegs_of_every_kind(mode, options):
    image = Image.new("RGB", (21, 9), (200, 100, 50)).convert(mode)
    file = saved(image, "JPEG", quality=95, **options) + b"trailing"
    np.testing.assert_allclose(tf.io.decode_jpeg(file, 3), np.int32(image.convert("RGB")), atol=2)
    assert tf.io.decode_jpeg(file, 1, ratio=4).shape == (3, 6, 1)
    assert tf.io.is_jpeg(file)


@pytest.mark.parametrize("format", ["GIF", "WEBP"])
def test_animations(format):
    first, second = (Image.new("RGB", (3, 2), color) for color in ("red", "blue"))
    file = saved(first, format, save_all=True, append_images=[second], lossless=True)
    assert tf.io.decode_image(file, 3)[:, 0, 0].numpy().tolist() == [[255, 0, 0], [0, 0, 255]]
    assert tf.io.decode_image(file, 3, expand_animations=False).shape == (2, 3, 3)
    with pytest.raises(Refused, match="animation of 2 frames"):
        tf.io.decode_png(file)


@pytest.mark.parametrize("format", FORMATS)
def test_damage_gives_an_invalid_argument_or_nothing(format):
    file, rng = saved(RGB, format), np.random.default_rng(2)
    for length in (0, 5, 30, len(file) - 40):
        with pytest.raises(Refused):
            tf.io.decode_image(file[:length])
    for at in rng.integers(0, 200, 40):
        with contextlib.suppress(Refused):
            tf.io.decode_image(file[:at] + bytes([file[at] ^ 0x15]) + file[at + 1 :])


def test_a_png_with_wrong_or_missing_pixels_is_refused():
    file = saved(RGB, "PNG")
    with pytest.raises(Refused, match="checksum"):
        tf.io.decode_png(file[:-20] + bytes([file[-20] ^ 1]) + file[-19:])
    with pytest.raises(Refused, match="too few rows"):
        tf.io.decode_png(grey_png(1, 4, b"\0a\0b"))


def test_a_truncated_jpeg_is_recovered_on_request():
    file = saved(RGB.resize((20, 96)), "JPEG")
    for options in ({"try_recover_truncated": True}, {"acceptable_fraction": 0.3}):
        np.testing.assert_array_equal(tf.io.decode_jpeg(file[:-60], **options)[:8], tf.io.decode_jpeg(file)[:8])
    with pytest.raises(Refused, match="cut short"):
        tf.io.decode_jpeg(file[:-60], acceptable_fraction=0.99)


def test_a_huge_image_is_refused_from_its_header():
    jpeg, gif, bmp = (saved(RGB, format) for format in ("JPEG", "GIF", "BMP"))
    at = jpeg.index(b"\xff\xc0") + 5
    for file in (
        grey_png(40000, 40000, b""),
        jpeg[:at] + b"\xf0\0" * 2 + jpeg[at + 4 :],
        gif[:6] + b"\0\xf0" * 2 + gif[10:],
        bmp[:18] + b"\0\xf0\0\0" * 2 + bmp[26:],
    ):
        with pytest.raises(Refused, match="too large"):
            tf.io.decode_image(file)


def test_pillow_waits_for_the_first_file():
    program = "import sys, tensorbrook as tf; tf.image.resize(tf.ones([1, 1, 1]), [2, 2]); exit('PIL' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "file",
    [
        wav(b"\0\x40\0\x80"),
        wav(b"\0\x40\0\x80", before=b"LIST\3\0\0\0abc\0") + b"id3 ",
        wav(b"\0\x40\0\x80", length=0xFFFFFFFF),
        wav(b"\xc0\0", bits=8),
        wav(b"\0\0\x40\0\0\x80", 0xFFFE, 24),
        wav(np.float32([0.5, -1]).tobytes(), 3, 32),
    ],
)
def test_wav_files_as_they_are_saved(file):
    audio, rate = tf.audio.decode_wav(file, desired_channels=2, desired_samples=3)
    assert (audio.numpy().tolist(), int(rate)) == ([[0.5, 0.5], [-1, -1], [0, 0]], 8000)


@pytest.mark.parametrize(
    ("function", "data", "cause"),
    [
        (tf.audio.decode_wav, b"ID3", "not a WAV"),
        (tf.audio.decode_wav, wav(b"abcd")[:-1], "cut short"),
        (tf.audio.decode_wav, wav(b"ab", 7, 8), "PCM or floats"),
        (tf.io.decode_base64, b"a+b/", "web-safe"),
        (tf.io.decode_base64, b"abcde", "5 digits"),
        (lambda x: tf.io.decode_raw(x, tf.int16), b"abc", "multiple of 2"),
        (lambda x: tf.io.decode_raw(x, tf.uint8), [b"a", b"bc"], "one length"),
    ],
)
def test_bad_bytes_are_refused_with_the_cause(function, data, cause):
    with pytest.raises(Refused, match=cause):
        function(data)


def test_a_function_reads_a_file_at_every_call(tmp_path):
    path = tmp_path / "é.txt"
    read = tf.function(lambda: tf.io.read_file(str(path)))
    with pytest.raises(tf.errors.NotFoundError, match=r"é\.txt"):
        read()
    for contents in (b"one", b"two"):
        tf.io.write_file(path, contents)
        assert read().numpy() == contents
