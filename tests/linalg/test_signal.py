"""`tf.signal`, against NumPy and SciPy, and against its own inverses."""

import numpy as np
import pytest
import scipy.fft

import tensorbrook as tf

signal = tf.signal
X = np.random.default_rng(7).normal(size=(2, 3, 40))


def close(got, want, tolerance=1e-10):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, tolerance, tolerance)


@pytest.mark.parametrize(("type", "norm"), [(1, None), *((t, norm) for t in (2, 3, 4) for norm in (None, "ortho"))])
@pytest.mark.parametrize("n", [None, 7, 45])
def test_cosine_transforms(type, norm, n):
    close(signal.dct(X, type, n, norm=norm), scipy.fft.dct(X, type, n, norm=norm))


@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
def test_transforms_over_chosen_axes(norm):
    x, z, options = tf.constant(X), tf.constant(X + 1j), ([5, 4], [2, 0], norm)
    close(signal.fftnd(z, *options), np.fft.fftn(z, *options))
    close(signal.ifftnd(z, *options), np.fft.ifftn(z, *options))
    close(signal.rfftnd(x, *options), np.fft.rfftn(x, *options))
    close(signal.irfftnd(z, *options), np.fft.irfftn(z, *options))


def test_shifts():
    close(signal.fftshift(X), np.fft.fftshift(X))
    close(signal.ifftshift(X, -2), np.fft.ifftshift(X, -2))


def test_windows():
    close(signal.hann_window(8, dtype=tf.float64), np.hanning(9)[:-1])
    close(signal.hann_window(7, dtype=tf.float64), np.hanning(7))
    close(signal.hamming_window(8, periodic=False, dtype=tf.float64), np.hamming(8))
    close(signal.kaiser_window(8, 5.0, tf.float64), np.kaiser(8, 5))
    assert [window(1).numpy().tolist() for window in (signal.hann_window, signal.kaiser_window)] == [[1], [1]]


def test_frames_along_another_axis_with_padding():
    frames = signal.frame([[1, 10], [2, 20], [3, 30]], 2, 2, pad_end=True, pad_value=-1, axis=0)
    assert frames.numpy().tolist() == [[[1, 10], [2, 20]], [[3, 30], [-1, -1]]]


@pytest.mark.parametrize(("length", "step"), [(8, 2), (7, 3)])
def test_the_inverse_stft_restores_the_middle_of_a_signal(length, step):
    spectra = signal.stft(X, length, step, pad_end=True)
    restored = signal.inverse_stft(spectra, length, step, window_fn=signal.inverse_stft_window_fn(step))
    close(restored[..., length:40], X[..., length:])


@pytest.mark.parametrize("window", [None, signal.vorbis_window, signal.kaiser_bessel_derived_window])
@pytest.mark.parametrize("norm", [None, "ortho"])
def test_the_inverse_mdct_restores_the_middle_of_a_signal(window, norm):
    close(signal.inverse_mdct(signal.mdct(X, 8, window, norm=norm), window, norm)[..., 4:-4], X[..., 4:-4])


def test_neighbouring_mel_triangles_sum_to_one():
    weights, hertz = signal.linear_to_mel_weight_matrix(10).numpy(), np.linspace(0, 4000, 129)
    close(weights[(hertz > 400) & (hertz < 3000)].sum(1), np.ones(83), 1e-6)
    assert not weights[(hertz <= 125) | (hertz >= 3800)].any()


def test_a_signal_shorter_than_a_frame_has_no_frames():
    assert signal.stft(tf.zeros([2, 3]), 4, 2).shape == (2, 0, 3)
    assert not signal.rfft(tf.zeros([2, 0]), [4]).numpy().any()


def test_static_shapes_of_a_signal_of_unknown_length():
    spectrogram = tf.function(lambda x: signal.stft(x, 400, 160, pad_end=True))
    assert spectrogram.get_concrete_function(tf.TensorSpec([2, None])).output_shapes.as_list() == [2, None, 257]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: signal.stft(X, 0, 1)),
        (ValueError, lambda: signal.mdct(X, 6)),
        (ValueError, lambda: signal.dct(X, 1, norm="ortho")),
        (ValueError, lambda: signal.rfft(tf.constant([1, 2]))),
        (ValueError, lambda: signal.linear_to_mel_weight_matrix(upper_edge_hertz=5000)),
        (tf.errors.InvalidArgumentError, lambda: signal.frame(X, 2, 0, pad_end=True)),
        (tf.errors.InvalidArgumentError, lambda: signal.rfft(X, [-1])),
    ],
)
def test_misuse_is_refused(error, call):
    with pytest.raises(error):
        call()
