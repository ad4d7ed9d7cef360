"""TFRecord files. A record is its length in eight bytes, their checksum, its bytes, and their checksum."""

from __future__ import annotations

import enum
import functools
import re
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from typing import IO, Any, ClassVar, Self

import google_crc32c
import numpy as np

from tensorbrook.core import errors
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.io.streams import COMPRESSIONS, WINDOW_BITS, Window, data_loss
from tensorbrook.ops import filesystem
from tensorbrook.ops.checksums import masked
from tensorbrook.ops.strings.elements import lengths_of

LONGEST_RECORD = 1 << 31

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
_HEADER, _FOOTER = _LENGTH.size + _CHECKSUM.size, _CHECKSUM.size
_LIKE_A_HEADER = re.compile(rb"(?=.{4}\0{4}(?!\0{4}).{4})", re.DOTALL)
_SIGNATURES = {b"\x1f\x8b": "GZIP", **dict.fromkeys([b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"], "ZLIB")}


def _checksum(data: bytes) -> bytes:
    return _CHECKSUM.pack(masked(google_crc32c.value(data)))


@functools.lru_cache(1 << 12)
def _header(length: int) -> bytes:
    return _LENGTH.pack(length) + _checksum(_LENGTH.pack(length))


@functools.lru_cache(1 << 12)
def _length_in(header: bytes) -> int | None:
    """The length in a header that is whole and sound."""
    is_sound = len(header) == _HEADER and _checksum(header[: _LENGTH.size]) == header[_LENGTH.size :]
    return _LENGTH.unpack_from(header)[0] if is_sound else None


def framed(record: bytes) -> bytes:
    """A record as a file holds it."""
    if len(record) > LONGEST_RECORD:
        raise errors.InvalidArgumentError(None, None, f"A record has at most {LONGEST_RECORD} bytes, got {len(record)}")
    return b"".join([_header(len(record)), record, _checksum(record)])


def _whole_records(data: bytes) -> list[bytes]:
    """The records at the start of `data`, up to one that is cut short or whose header is damaged."""
    records, start, last = [], _HEADER, len(data) - _FOOTER
    while (length := _length_in(data[start - _HEADER : start])) is not None and (end := start + length) <= last:
        records.append(data[start:end])
        start = end + _FOOTER + _HEADER
    return records


def _are_damaged(data: bytes, records: list[bytes], ends: NDArray) -> NDArray:
    stored = np.ndarray(len(data) - _FOOTER + 1, "<u4", data, strides=(1,))[ends - _FOOTER]
    found: Any = np.fromiter(map(google_crc32c.value, records), np.int64, len(records))
    return np.asarray(masked(found) != stored)


def read_records(window: Window) -> Iterator[list[bytes] | errors.OpError]:
    """Runs of sound records, and an error in place of each that is not. The window moves past each as it is given."""
    while True:
        data, base = window.data, window.offset
        if records := _whole_records(data):
            ends, first = (lengths_of(records) + (_HEADER + _FOOTER)).cumsum(), 0
            for at in [*np.flatnonzero(_are_damaged(data, records, ends)).tolist(), len(records)]:
                if first < at:
                    window.drop(base + int(ends[at - 1]) - window.offset)
                    yield records[first:at]
                if at < len(records):
                    error = data_loss(window.path, window.offset, "corrupted record: its checksum does not match")
                    window.drop(base + int(ends[at]) - window.offset)
                    yield error
                first = at + 1
        length = _length_in(window.data[:_HEADER])
        if length is None and len(window.data) >= _HEADER:
            problem = f"corrupted record: its length is damaged{_hint(window)}"
            if not window.offset and _SIGNATURES.get(window.data[:2]):
                raise data_loss(window.path, 0, problem)
            yield _skipped(window, problem)
        elif length is not None and length > LONGEST_RECORD:
            yield _skipped(window, f"a record of {length} bytes is past the limit of {LONGEST_RECORD}")
        elif not window.extend(_HEADER + (length or 0) + _FOOTER):
            if window.data:
                raise data_loss(window.path, window.offset, "truncated record: the file ends inside it")
            return


def _hint(window: Window) -> str:
    if window.offset:
        return ""
    kind = _SIGNATURES.get(window.data[:2])
    return f". If the file is compressed, pass compression_type={kind!r}" if kind else ". Is this a TFRecord file?"


def _skipped(window: Window, problem: str) -> errors.OpError:
    """Move on to the next sound header, and return the error for what was passed over."""
    error = data_loss(window.path, window.offset, problem)
    window.drop(1)
    while True:
        for match in _LIKE_A_HEADER.finditer(window.data):
            if _length_in(window.data[match.start() : match.start() + _HEADER]) is not None:
                window.drop(match.start())
                return error
        window.drop(max(len(window.data) - _HEADER, 0))
        try:
            if not window.extend():
                window.drop(len(window.data))
                return error
        except errors.DataLossError:
            raise error from None


class TFRecordCompressionType(enum.IntEnum):
    """TensorFlow 1's names for the kinds of compression."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


class TFRecordOptions:
    """How a TFRecord file is compressed. All but `compression_type` are zlib's settings."""

    compression_type_map: ClassVar[dict[int, str]] = {0: "", 1: "ZLIB", 2: "GZIP"}

    def __init__(
        self,
        compression_type: Any = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type, self.flush_mode, self.window_bits = compression_type, flush_mode, window_bits
        self.input_buffer_size, self.output_buffer_size = input_buffer_size, output_buffer_size
        self.compression_level, self.compression_method = compression_level, compression_method
        self.mem_level, self.compression_strategy = mem_level, compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The name of the compression, "GZIP", "ZLIB" or "", from options, a `TFRecordCompressionType` or a name."""
        given = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(given, given) if given else ""
        if name not in COMPRESSIONS:
            raise ValueError(f'The compression must be "GZIP", "ZLIB" or "", got {given!r}')
        return str(name)

    def _deflater(self) -> Any:
        if not (name := self.get_compression_type_string(self)):
            return None
        settings = {
            "level": self.compression_level,
            "method": self.compression_method,
            "wbits": WINDOW_BITS[name] if self.window_bits is None else self.window_bits,
            "memLevel": self.mem_level,
            "strategy": self.compression_strategy,
        }
        return zlib.compressobj(**{key: value for key, value in settings.items() if value is not None})  # type: ignore[arg-type]


def _finish(path: str, file: IO[bytes], deflater: Any) -> None:
    with filesystem.errors_about(path), file:
        if deflater is not None:
            file.write(deflater.flush())


class TFRecordWriter:
    """Writes records to a file. One that is never closed is finished when it is dropped, or when Python exits."""

    def __init__(self, path: Any, options: Any = None) -> None:
        options = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        self._path, self._deflater, self._flush_mode = filesystem.as_text(path), options._deflater(), options.flush_mode
        self._file, self._lock, self._is_closed = filesystem.open_file(self._path, "wb"), threading.Lock(), False
        self._finish = weakref.finalize(self, _finish, self._path, self._file, self._deflater)

    def write(self, record: bytes | str) -> None:
        """Add a record."""
        if not isinstance(record, bytes | bytearray | str):
            raise TypeError(f"A record must be bytes, got {type(record).__name__}")
        data = framed(record.encode() if isinstance(record, str) else bytes(record))
        with self._lock:
            self._require_open()
            if self._deflater is not None:
                data = self._deflater.compress(data) + self._deflater.flush(self._flush_mode or zlib.Z_NO_FLUSH)
            try:
                self._file.write(data)
            except OSError:
                with filesystem.errors_about(self._path):  # which costs too much to enter for each record
                    raise

    def flush(self) -> None:
        """Hand the records so far to the file system, so that a reader sees them."""
        with self._lock, filesystem.errors_about(self._path):
            self._require_open()
            if self._deflater is not None:
                self._file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
            self._file.flush()

    def close(self) -> None:
        """Finish the file."""
        with self._lock:
            self._is_closed = True
            self._finish()

    def _require_open(self) -> None:
        if self._is_closed:
            raise errors.FailedPreconditionError(None, None, f"The writer of {self._path} is closed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """The records of a file."""
    for run in read_records(Window(filesystem.as_text(path), TFRecordOptions.get_compression_type_string(options))):
        if isinstance(run, Exception):
            raise run
        yield from run
