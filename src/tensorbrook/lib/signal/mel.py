"""The mel scale of pitch, as HTK defines it."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import log, maximum, multiply, rsqrt
from tensorbrook.lib.signal.cosine import dct
from tensorbrook.lib.signal.sizes import as_double, as_size, float_dtype, positions
from tensorbrook.ops.trailing import at_least, length


def _pitch(hertz: Any) -> Tensor:
    """Mels, but for a constant factor that the weights don't depend on."""
    return log(1 + as_double(hertz) / 700)


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The matrix that takes a spectrogram to mel bins: a column for each triangle, evenly spaced between the edges."""
    bands, bins = as_size(num_mel_bins, "num_mel_bins"), as_size(num_spectrogram_bins, "num_spectrogram_bins")
    if isinstance(bands, int) and bands < 1:
        raise ValueError(f"num_mel_bins must be positive, got {bands}")
    if not 0 <= lower_edge_hertz < upper_edge_hertz:
        raise ValueError(f"The edges must ascend from 0 or more, got {lower_edge_hertz} and {upper_edge_hertz}")
    if not is_tensor_like(sample_rate) and upper_edge_hertz > sample_rate / 2:
        raise ValueError(f"upper_edge_hertz, {upper_edge_hertz}, is above half the sample_rate, {sample_rate}")
    hertz = positions(bins) * as_double(sample_rate) / as_double(2 * at_least(bins - 1, 1))
    low, high = _pitch(lower_edge_hertz), _pitch(upper_edge_hertz)
    place = (_pitch(hertz) - low) / (high - low) * as_double(bands + 1)  # triangle i peaks at place i + 1
    return convert(cast(maximum(1 - abs(place[:, None] - 1 - positions(bands)), 0), float_dtype(dtype), name))


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """Mel-frequency cepstral coefficients: the cosine transform of the last axis, with HTK's scaling."""
    x = convert(log_mel_spectrograms)
    if x.dims and x.dims[-1] == 0:
        raise ValueError(f"There must be at least one mel bin, got shape {x.shape}")
    return multiply(dct(x), rsqrt(cast(2 * length(x), x.dtype)), name)
