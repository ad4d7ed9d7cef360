"""Ops that decode and encode WAV audio."""

from __future__ import annotations

import io
import struct
import wave
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import TensorType

_FORMAT = struct.Struct("<HHiIHH")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_BITS = {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}
_UNKNOWN_LENGTH = 0x7FFFF000  # a writer to a pipe cannot go back to fill the length in, and puts at least this


def _format_and_data(file: bytes) -> tuple[bytes, bytes]:
    if file[:4] + file[8:12] != b"RIFFWAVE":
        raise OperandError(f"not a WAV file: it starts with {file[:12]!r}")
    start, found = 12, dict[bytes, bytes]()
    while len(found) < 2:
        kind, length = file[start : start + 4], int.from_bytes(file[start + 4 : start + 8], "little")
        start += 8
        if start + (0 if kind == b"data" and length >= _UNKNOWN_LENGTH else length) > len(file):
            raise OperandError("the WAV file is cut short: it ends before its format and samples do")
        if kind in (b"fmt ", b"data"):
            found[kind] = file[start : start + length]
        start += length + length % 2
    return found[b"fmt "], found[b"data"]


def _samples(data: memoryview, encoding: int, width: int) -> Any:
    if encoding == _FLOAT:
        return np.frombuffer(data, f"<f{width}")
    if width == 1:
        return np.frombuffer(data, np.uint8) * np.float32(2**-7) - 1
    if width == 3:
        return np.insert(np.frombuffer(data, np.uint8).reshape(-1, 3), 0, 0, 1).view("<i4") * np.float32(2**-31)
    return np.frombuffer(data, f"<i{width}") * np.float32(2.0 ** (1 - 8 * width))


@op("DecodeWav", frozenset({dtypes.string}))
def decode_wav(contents: Array, *, desired_channels: int = -1, desired_samples: int = -1) -> list[Array]:
    """The [samples, channels] in [-1, 1], and the sample rate. Extra samples are silent; extra channels repeat."""
    format, data = _format_and_data(contents.item())
    encoding, channels, rate, _, frame, bits = _FORMAT.unpack_from(format.ljust(_FORMAT.size, b"\0"))
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(format[24:26], "little")
    if bits not in _BITS.get(encoding, ()):
        raise OperandError(f"WAV samples must be PCM or floats; got format {encoding} with {bits} bits")
    if not channels or rate <= 0 or frame != channels * bits // 8:
        raise OperandError(f"the WAV header is damaged: {channels} channels at {rate} Hz, in frames of {frame} bytes")
    count = len(data) // frame if desired_samples < 0 else min(len(data) // frame, desired_samples)
    audio = _samples(memoryview(data)[: count * frame], encoding, bits // 8).reshape(count, channels)
    if desired_channels >= 0:
        audio = audio.take(range(desired_channels), 1, mode="clip")
    return [np.pad(audio, [(0, desired_samples - count), (0, 0)]) if desired_samples > count else audio, np.array(rate)]


@decode_wav.shape_rule
def decode_wav_shape(contents: TensorType, *, desired_channels: int, desired_samples: int) -> list[TensorType]:
    shapes.with_rank(contents.dims, 0, "contents")
    wanted = tuple(None if size == -1 else size for size in (desired_samples, desired_channels))
    dims = shapes.as_dims(wanted, "desired_samples and desired_channels, unless -1,")
    return [TensorType(dtypes.float32, dims), TensorType(dtypes.int32, ())]


@op("EncodeWav", frozenset({dtypes.float32}))
def encode_wav(audio: Array, sample_rate: Indices) -> Array:
    """A 16-bit WAV file of [samples, channels], which are clipped to [-1, 1]."""
    channels, rate = audio.shape[1], int(sample_rate)
    if not (0 < channels < 2**15 and 0 < 2 * channels * rate < 2**32 and audio.size < 2**31 - 22):
        raise OperandError(f"a WAV file cannot hold audio of shape {shapes.show(audio.shape)} at {rate} Hz")
    levels = np.trunc(audio * np.float64(2**15) + np.copysign(0.5, audio)).clip(-(2**15), 2**15 - 1)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, len(audio), "NONE", ""))
        writer.writeframes(levels.astype(np.int16).tobytes())
    return np.array(file.getvalue(), object)


@encode_wav.shape_rule
def encode_wav_shape(audio: TensorType, sample_rate: TensorType) -> TensorType:
    shapes.with_rank(audio.dims, 2, "audio")
    return TensorType(dtypes.string, shapes.with_rank(sample_rate.dims, 0, "sample_rate"))


encode_wav.no_gradient()
