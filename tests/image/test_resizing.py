"""Resizing and warping. The numbers are TensorFlow's."""

import numpy as np
import pytest

import tensorbrook as tf

SQUARES = np.arange(8, dtype=np.float32).reshape(1, 1, 8, 1) ** 2
IMAGES = np.random.default_rng(0).random((2, 7, 9, 3), np.float32)
SHRUNK = {  # without and with antialiasing
    "bilinear": [[0.8333, 12.5, 38.1667], [2.0526, 13.4524, 35.5789]],
    "nearest": [[1, 16, 36], [1, 16, 36]],
    "bicubic": [[0.6974, 12.25, 38.3299], [1.0358, 12.7186, 37.4853]],
    "area": [[1.375, 13, 38.125], [1.375, 13, 38.125]],
    "lanczos3": [[0.7263, 12.25, 38.7348], [0.6575, 12.25, 38.3015]],
    "lanczos5": [[0.7092, 11.9316, 38.9338], [0.8941, 11.9934, 38.4608]],
    "gaussian": [[0.9586, 12.5, 37.9972], [2.5065, 13.9869, 34.6691]],
    "mitchellcubic": [[0.807, 12.3611, 38.3304], [1.7075, 13.3197, 36.1278]],
}
SHRUNK_V1 = {  # without and with aligned corners
    "bilinear": [[0, 7.3333, 28.6667], [0, 12.5, 49]],
    "nearest": [[0, 4, 25], [0, 16, 49]],
    "bicubic": [[0, 6.8163, 28.7379], [0, 12.125, 49]],
    "area": [[1.375, 13, 38.125], [2.7143, 23.2857, 49]],
}


def assert_close(got, want):
    np.testing.assert_allclose(np.squeeze(got), np.squeeze(want), atol=1e-4)


@pytest.mark.parametrize("method", SHRUNK)
def test_each_method_down_and_across(method):
    for antialias, want in enumerate(SHRUNK[method]):
        assert_close(tf.image.resize(SQUARES, [1, 3], method, antialias=antialias), want)
        assert_close(tf.image.resize(SQUARES.reshape(8, 1, 1), [3, 1], method, antialias=antialias), want)


@pytest.mark.parametrize("method", SHRUNK_V1)
def test_each_method_of_tensorflow_1(method):
    for align_corners, want in enumerate(SHRUNK_V1[method]):
        assert_close(tf.compat.v1.image.resize(SQUARES, [1, 3], method, bool(align_corners)), want)


@pytest.mark.parametrize("method", SHRUNK)
@pytest.mark.parametrize("size", [(2, 31), (1, 1)])
def test_gradient_is_the_adjoint_and_its_gradient_the_resize(method, size):
    x, dy = tf.constant(IMAGES), tf.random.stateless_normal([2, *size, 3], (1, 2))
    with tf.GradientTape() as outer:
        outer.watch(dy)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.image.resize(x, size, method, antialias=size == (1, 1))
        dx = tape.gradient(y, x, dy)
    assert_close(np.vdot(dx, x), np.vdot(dy, y))
    assert_close(outer.gradient(dx, dy, x), y)


def test_a_flat_image_stays_exactly_flat():
    assert (tf.image.resize(np.full((7, 9, 3), 255, np.uint8), [23, 5]).numpy() == 255).all()


def test_long_filters_and_skipped_rows_compile_whole():
    def shrunk(x):
        return tf.image.resize(x, [3, 2], "lanczos3", antialias=True) + tf.image.resize(x, [3, 2])

    pixels, compiled = (np.tile(IMAGES, (1, 3, 1, 1)) * 255).astype(np.uint8), tf.function(shrunk)
    np.testing.assert_allclose(compiled(pixels), shrunk(pixels), 1e-5)
    assert "NumPy" not in compiled.explain()


def test_proportions_are_kept():
    assert tf.image.resize(IMAGES, [14, 100], preserve_aspect_ratio=True).shape == (2, 14, 18, 3)
    assert_close(tf.image.resize_with_pad(tf.ones([2, 4, 1]), 4, 2), [[0, 0], [1, 1], [0, 0], [0, 0]])


def test_empty_batches_resize_and_empty_images_do_not():
    assert tf.image.resize(IMAGES[:0], [2, 2], "bicubic").shape == (0, 2, 2, 3)
    for images, size in ((IMAGES[:, :0], [2, 2]), (IMAGES, [0, 2])):
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.image.resize(images, size)
    with pytest.raises(ValueError, match="method must be one of"):
        tf.image.resize(IMAGES, [2, 2], "cubic")


@pytest.mark.parametrize(
    ("mode", "want"),
    [
        ("CONSTANT", [-1, -1, 12.5, -1, -1]),
        ("NEAREST", [0, 0, 12.5, 49, 49]),
        ("REFLECT", [30.5, 0.5, 12.5, 42.5, 2.5]),
        ("WRAP", [2.5, 42.5, 12.5, 0.5, 30.5]),
    ],
)
def test_projective_fill_modes(mode, want):
    got = tf.raw_ops.ImageProjectiveTransformV3(
        images=SQUARES,
        transforms=[[5, 0, -6.5, 0, 1, 0, 0, 0]],
        output_shape=[1, 5],
        fill_value=-1,
        interpolation="BILINEAR",
        fill_mode=mode,
    )
    assert_close(got, want)


def test_crop_and_resize_extrapolates_and_has_a_gradient_for_boxes():
    boxes = tf.Variable([[0, 0.5, 0, 1.3]])
    with tf.GradientTape() as tape:
        crops = tf.image.crop_and_resize(SQUARES, boxes, [0], [1, 2], extrapolation_value=-1)
    assert_close(crops, [12.5, -1])
    assert_close(tape.gradient(crops, boxes), [0, 7 * (16 - 9), 0, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="box_indices"):
        tf.image.crop_and_resize(SQUARES, boxes, [1], [1, 2])


def test_glimpses_are_filled_outside_the_image():
    window = {"size": [1, 3], "offsets": [[0, 6]], "centered": False, "normalized": False}
    assert_close(tf.image.extract_glimpse(SQUARES, noise="zero", **window), [36, 49, 0])
    for noise in ("uniform", "gaussian"):
        assert 100 <= tf.image.extract_glimpse(SQUARES + 100, noise=noise, **window)[0, 0, 2, 0] <= 149
