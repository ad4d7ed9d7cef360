"""Images, audio and files."""

import colorsys
import tempfile
from pathlib import Path

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(seed=11)
BATCH = draw.uniform(0.1, 0.9, 2, 4, 6, 3)
PIXELS = draw.integers(0, 256, 4, 6, 3, dtype=np.uint8)
GREY = np.full((8, 8, 1), 77, np.uint8)
BOXES = np.array([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0.5, 2, 1.5, 3]], np.float32)
SCORES = np.array([0.8, 0.9, 0.3, 0.6], np.float32)
FOLDER = tempfile.TemporaryDirectory()


def resizing(name, resize, weights):
    """Halving, in which each pixel of the result is `weights` times the whole of a row or column of four.

    The result is float32 whatever the input, which is too coarse for finite differences. So the row has the gradient
    among its results, and checks that against the transposed weights.
    """
    weights = np.array([weights, weights[::-1]]) / sum(weights)

    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = resize(x, [2, 2])
        return y, tape.gradient(y, x, y)

    def expect(x):
        y = np.einsum("ih,jw,bhwc->bijc", weights, weights, x).astype(np.float32)
        return y, np.einsum("ih,jw,bijc->bhwc", weights, weights, y).astype(np.float32)

    return Example(name, function, BATCH[:, :, :4], expect=expect, order=0, needs="rank")


def through_a_file(contents):
    path = Path(FOLDER.name) / "new" / "file"
    tf.io.write_file(path, contents)
    return tf.io.read_file(path)


def decoded_every_way(x):
    file = tf.io.encode_png(x)
    stills = [decode(file) for decode in (tf.io.decode_png, tf.io.decode_bmp, tf.io.decode_image)]
    return [*stills, tf.io.decode_gif(file)[0], tf.io.decode_webp(file)[0]]


def as_jpeg(x):
    file = tf.io.encode_jpeg(x)
    crop = tf.io.decode_and_crop_jpeg(file, [1, 2, 3, 4])
    return tf.io.decode_jpeg(file), crop, tf.io.extract_jpeg_shape(file), tf.image.adjust_jpeg_quality(x, 100)


def whole_image_crops(size):
    boxes, settings = [[[0.0, 0.0, 1.0, 1.0]]], {"min_object_covered": 1.0, "max_attempts": 2}
    stateful = tf.image.sample_distorted_bounding_box(size, boxes, seed=1, **settings)
    return stateful.size, tf.image.stateless_sample_distorted_bounding_box(size, boxes, (1, 2), **settings).size


def shifted(x):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=x,
        transforms=[[1, 0, 0.25, 0, 1, 0, 0, 0]],
        output_shape=[4, 6],
        fill_value=0,
        interpolation="BILINEAR",
    )


EXAMPLES = [
    resizing("bilinear", tf.image.resize, [1, 1, 0, 0]),
    resizing("bicubic", lambda x, size: tf.image.resize(x, size, "bicubic"), [9, 9, -1, 0]),
    resizing("area", lambda x, size: tf.image.resize(x, size, "area"), [1, 1, 0, 0]),
    resizing("antialiased", lambda x, size: tf.image.resize(x, size, antialias=True), [3, 3, 1, 0]),
    Example(
        "nearest",
        lambda x: tf.image.resize(x, [8, 3], "nearest"),
        BATCH,
        expect=lambda x: x.repeat(2, 1)[:, :, 1::2],
        needs="rank",
    ),
    Example(
        "hsv",
        tf.image.rgb_to_hsv,
        BATCH[0, 0],
        expect=lambda x: np.array([colorsys.rgb_to_hsv(*pixel) for pixel in x], np.float32),
        order=1,
    ),
    Example(
        "projective",
        shifted,
        BATCH,
        expect=lambda x: 0.75 * x + 0.25 * np.pad(x[:, :, 1:], [(0, 0), (0, 0), (0, 1), (0, 0)]),
        order=1,
        needs="shape",
    ),
    Example(
        "suppression",
        lambda boxes, scores: (
            tf.image.non_max_suppression_padded(boxes, scores, 4, pad_to_max_output_size=True)[0],
            tf.image.non_max_suppression_overlaps(tf.eye(4), scores, 1),
            tf.image.combined_non_max_suppression(boxes[None, :, None], scores[None, :, None], 2, 3).nmsed_scores,
        ),
        BOXES,
        SCORES,
        expect=([1, 3, 2, 0], [1], [[0.9, 0.6, 0]]),
        order=0,
        needs="rank",
    ),
    Example(
        "outlines",
        lambda x: tf.image.draw_bounding_boxes(x, [[[0.0, 0.0, 1.0, 1.0]]], [[7.0]]),
        BATCH[:1, ..., :1],
        expect=lambda x: np.pad(x[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=7),
        order=0,
    ),
    Example("sampled-crops", whole_image_crops, np.array([9, 30, 3], np.int32), expect=([9, 30, -1], [9, 30, -1])),
    Example("png", decoded_every_way, PIXELS, expect=lambda x: [x] * 5),
    Example("jpeg", as_jpeg, GREY, expect=lambda x: (x, x[:3, :4], [8, 8, 1], x), needs="rank"),
    Example(
        "wav",
        lambda x: tuple(tf.audio.decode_wav(tf.audio.encode_wav(x, 8000))),
        np.array([[0.5, -2], [0.25, 0]], np.float32),
        expect=([[0.5, -1], [0.25, 0]], 8000),
        order=0,
    ),
    Example(
        "raw",
        lambda x: (tf.io.decode_raw(x, tf.int16), tf.io.decode_raw(x, tf.int16, False, fixed_length=4)),
        np.array([b"\1\2", b"\3\0"], object),
        expect=([[513], [3]], [[258, 0], [768, 0]]),
    ),
    Example(
        "base64",
        lambda x: (tf.io.encode_base64(x), tf.io.decode_base64(tf.io.encode_base64(x, pad=True))),
        np.array([b"a", b"\xff\xfe\0"], object),
        expect=([b"YQ", b"__4A"], [b"a", b"\xff\xfe\0"]),
    ),
    Example("file", through_a_file, np.array(b"\xff\0", object), expect=b"\xff\0"),
]
