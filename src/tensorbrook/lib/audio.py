"""WAV audio."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import wav


class DecodeWav(NamedTuple):
    """Float32 [samples, channels] in [-1, 1], and how many samples there are in a second."""

    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """The audio in a PCM or floating-point WAV file.

    To reach the desired numbers it is cut, or else the last channel is repeated and silence is added.
    """
    wanted = {"desired_channels": int(desired_channels), "desired_samples": int(desired_samples)}
    return DecodeWav(*wav.decode_wav.results(contents, name=name, **wanted))


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    """A 16-bit WAV file from float32 [samples, channels], which are clipped to [-1, 1]."""
    return wav.encode_wav(convert(audio, dtypes.float32), sample_rate, name=name)
