"""Conversions between text and bytes, for `tf.compat`."""

from __future__ import annotations

import os
from typing import Any


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Text, encoded; or bytes as they are."""
    if not isinstance(bytes_or_text, bytes | bytearray | str):
        raise TypeError(f"Expected bytes or text, got {bytes_or_text!r}")
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Bytes, decoded; or text as it is."""
    if not isinstance(bytes_or_text, bytes | str):
        raise TypeError(f"Expected bytes or text, got {bytes_or_text!r}")
    return bytes_or_text if isinstance(bytes_or_text, str) else bytes_or_text.decode(encoding)


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Bytes, decoded; or anything else as `str` shows it."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """A path object as text; anything else as it is."""
    return as_str_any(os.fspath(path)) if isinstance(path, os.PathLike) else path
