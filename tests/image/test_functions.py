"""Geometry, colour, augmentation, measures and boxes. The recorded numbers are TensorFlow's."""

import colorsys

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.core.shapes import TensorType
from tensorbrook.trace.builder import GraphBuilder
from tensorbrook.trace.executor import Executor

IMAGE = np.random.default_rng(0).random((6, 7, 3), np.float32)
RAMP = np.arange(36, dtype=np.uint8).reshape(3, 4, 3) * 7
WAVES = np.sin(np.arange(23 * 25 * 2, dtype=np.float32)).reshape(23, 25, 2) ** 2


def gradient(function, x):
    x = tf.Variable(x)
    with tf.GradientTape() as tape:
        y = function(x)
    return tape.gradient(y, x).numpy()


@pytest.mark.parametrize(
    ("function", "want"),
    [
        (tf.image.flip_left_right, IMAGE[:, ::-1]),
        (tf.image.transpose, IMAGE.swapaxes(0, 1)),
        (lambda x: tf.image.rot90(x, -1), np.rot90(IMAGE, -1)),
        (lambda x: tf.image.rot90(x, tf.shape(x)[0]), np.rot90(IMAGE, 2)),
        (lambda x: tf.image.central_crop(x, 0.5), IMAGE[1:5, 1:6]),
        (lambda x: tf.image.resize_with_crop_or_pad(x, 3, 10), np.pad(IMAGE[1:4], [(0, 0), (1, 2), (0, 0)])),
        (lambda x: tf.image.resize_with_pad(x, 6, 9), np.pad(IMAGE, [(0, 0), (1, 1), (0, 0)])),
        (lambda x: tf.image.stateless_random_flip_up_down(x, (2, 3)), IMAGE[::-1]),
        (lambda x: tf.image.yuv_to_rgb(tf.image.rgb_to_yuv(x)), IMAGE),
        (lambda x: tf.image.hsv_to_rgb(tf.image.rgb_to_hsv(x)), IMAGE),
        (lambda x: tf.image.adjust_hue(x, 1 / 3), np.roll(IMAGE, 1, -1)),
        (tf.image.per_image_standardization, (IMAGE - IMAGE.mean()) / IMAGE.std()),
        (tf.image.total_variation, sum(abs(np.diff(IMAGE, axis=axis)).sum() for axis in (0, 1))),
        (lambda x: tf.image.ssim_multiscale(x, x, 1.0, (0.5, 0.5), 3), 1),
        (
            lambda x: tf.image.extract_patches(x[None], [1, 2, 2, 1], [1, 2, 3, 1], [1, 1, 2, 1], "VALID")[0, 1, 1],
            IMAGE[2:4, 3:6:2].ravel(),
        ),
        (lambda x: tf.image.sobel_edges(x[None])[0, 1, 1, :, 0], [1, 2, 1] @ (IMAGE[2, :3] - IMAGE[0, :3])),
    ],
)
def test_eagerly_and_with_an_unknown_shape(function, want):
    with GraphBuilder("image").tracing() as builder:
        graph = builder.finish([function(builder.argument(TensorType(tf.float32, None)))])
    (traced,) = Executor(graph)([IMAGE, *(x.array for x in builder.captured)])
    for got in (function(tf.constant(IMAGE)), traced):
        np.testing.assert_allclose(got, want, 1e-5, 1e-5)


def test_yiq_round_trip_is_as_close_as_the_published_matrices_allow():
    np.testing.assert_allclose(tf.image.yiq_to_rgb(tf.image.rgb_to_yiq(IMAGE)), IMAGE, atol=1e-4)


def test_a_crop_outside_the_image_is_refused():
    with pytest.raises(ValueError, match="height"):
        tf.image.crop_to_bounding_box(IMAGE, 4, 0, 3, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="height"):
        tf.image.crop_to_bounding_box(IMAGE, tf.constant(4), 0, 3, 3)


@pytest.mark.parametrize("factor", [0, 0.4, 3])
def test_saturation_is_scaled_as_far_as_one(factor):
    pixels = [*IMAGE[0], [0, 0, 0], [0.5, 0.5, 0.5]]
    want = [colorsys.hsv_to_rgb(h, min(s * factor, 1), v) for h, s, v in (colorsys.rgb_to_hsv(*x) for x in pixels)]
    np.testing.assert_allclose(tf.image.adjust_saturation(np.float32(pixels), factor), want, atol=1e-6)


@pytest.mark.parametrize("real", [tf.float16, tf.bfloat16, tf.float32])
@pytest.mark.parametrize("whole", [tf.uint8, tf.uint16])
def test_black_and_white_survive_a_change_of_dtype(real, whole):
    floats = tf.image.convert_image_dtype(tf.constant([0, whole.max], whole), real)
    assert tf.cast(floats, tf.float32).numpy().tolist() == [0, 1]
    assert tf.image.convert_image_dtype(floats, whole).numpy().tolist() == [0, whole.max]


@pytest.mark.parametrize(
    "function",
    [
        tf.image.per_image_standardization,
        tf.image.rgb_to_hsv,
        lambda x: tf.image.adjust_hue(x, 0.1),
        lambda x: tf.image.adjust_saturation(x, 2),
        lambda x: tf.image.ssim(x, x, 1.0, 3),
    ],
)
def test_gradients_of_a_black_image_are_finite(function):
    assert np.isfinite(gradient(function, np.zeros_like(IMAGE))).all()


def test_measures_of_likeness():
    got = tf.image.ssim(WAVES, WAVES**2, 1), tf.image.ssim_multiscale(WAVES, WAVES**2, 1, (0.3, 0.7))
    np.testing.assert_allclose([*got, tf.image.psnr(WAVES, WAVES**2, 1)], [0.931, 0.9244, 16.2997], atol=1e-4)
    assert np.isfinite(gradient(lambda x: tf.image.ssim_multiscale(x, 1 - WAVES, 1, (0.3, 0.7)), WAVES)).all()


def test_similarity_does_not_cancel_far_from_zero():
    near, far = (tf.image.ssim(WAVES + level, WAVES**2 + level, 1) for level in (10, 1000))
    assert float(far) == pytest.approx(float(near), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "arguments", "seeded", "stateless"),
    [
        ("flip_left_right", (), [0, 7, 14], [63, 70, 77]),
        ("flip_up_down", (), [0, 7, 14], [168, 175, 182]),
        ("brightness", (0.3,), [19, 26, 33], [0, 0, 0]),
        ("contrast", (0.5, 1.5), [0, 0, 0], [37, 44, 51]),
        ("hue", (0.3,), [0, 0, 14], [0, 14, 4]),
        ("saturation", (0.2, 2.0), [0, 7, 14], [6, 10, 14]),
        ("crop", ([2, 2, 3],), [84, 91, 98], [84, 91, 98]),
    ],
)
def test_seeded_augmentation(name, arguments, seeded, stateless):
    tf.random.set_seed(5)
    assert getattr(tf.image, f"random_{name}")(RAMP, *arguments)[0, 0].numpy().tolist() == seeded
    assert getattr(tf.image, f"stateless_random_{name}")(RAMP, *arguments, (2, 3))[0, 0].numpy().tolist() == stateless


def test_each_image_of_a_batch_flips_alone():
    flipped = tf.image.stateless_random_flip_left_right(np.tile([[0], [1]], (6, 1, 1, 1)), (2, 3))
    assert flipped[:, 0, 0, 0].numpy().tolist() == [0, 1, 0, 0, 0, 0]


def test_seeded_crops_around_a_box():
    tf.random.set_seed(5)
    operands = [375, 500, 3], [[[0.1, 0.2, 0.5, 0.9]]]
    crops = [tf.image.sample_distorted_bounding_box(*operands, seed=4) for _ in range(2)]
    crops.append(tf.image.stateless_sample_distorted_bounding_box(*operands, (2, 3)))
    got = [[*crop.begin.numpy()[:2], *crop.size.numpy()[:2]] for crop in crops]
    assert got == [[85, 353, 98, 108], [63, 263, 231, 176], [32, 147, 151, 129]]


def test_suppression_across_blocks_of_candidates():
    """Each box overlaps only its neighbours in a long row, and the scores fall along it."""
    left = np.arange(301, dtype=np.float32)
    boxes = np.stack([0 * left, left, 0 * left + 1, left + 2], 1)
    assert tf.image.non_max_suppression(boxes, -left, 999, 0.3).numpy().tolist() == list(range(0, 301, 2))
    assert tf.image.non_max_suppression(boxes[:0], left[:0], 5).shape == (0,)
    indices, scores = tf.image.non_max_suppression_with_scores(boxes[:3], [3.0, 2.0, 1.9], 3, soft_nms_sigma=0.5)
    assert indices.numpy().tolist() == [0, 2, 1]
    np.testing.assert_allclose(scores, [3, 1.9, 2 * np.exp(-2 / 9)], 1e-6)
    batch = tf.image.non_max_suppression_padded([boxes[:3]] * 2, [[3, 2, 1], [1, 3, 2]], 2, 1 / 3, 0, True)
    assert [x.numpy().tolist() for x in batch] == [[[0, 2], [1, 0]], [2, 1]]
