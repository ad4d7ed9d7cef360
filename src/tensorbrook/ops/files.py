"""Ops that read and write whole files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tensorbrook.core import dtypes, errors, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray

_STRING = frozenset({dtypes.string})
_ERRORS: dict[type[OSError], type[errors.OpError]] = {
    FileNotFoundError: errors.NotFoundError,
    PermissionError: errors.PermissionDeniedError,
    FileExistsError: errors.FailedPreconditionError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
}


@contextlib.contextmanager
def _path(filename: NDArray) -> Iterator[Path]:
    """The path that a tensor names, with TensorFlow's errors for whatever goes wrong in using it."""
    name = os.fsdecode(filename.item()).removeprefix("file://")
    if "\0" in name:
        raise OperandError(f"a file name cannot hold a NUL, got {name[:80]!r}")
    if not name:  # which `Path` would take for the current folder
        raise errors.NotFoundError(None, None, "The file name is empty")
    if (scheme := name.partition("://")[0]) != name and scheme.isalnum():
        raise errors.UnimplementedError(None, None, f"{name}: the file system {scheme!r} is not supported")
    try:
        yield Path(name)
    except OSError as error:
        kind = _ERRORS.get(type(error), errors.UnknownError)
        raise kind(None, None, f"{name}; {error.strerror}") from None  # type: ignore[call-arg]


@op("ReadFile", _STRING, effect=Effect.EXTERNAL)
def read_file(filename: Array) -> Array:
    """The bytes of a file."""
    with _path(filename) as path:
        return np.array(path.read_bytes(), object)


@read_file.shape_rule
def read_file_shape(filename: TensorType) -> TensorType:
    return TensorType(dtypes.string, shapes.with_rank(filename.dims, 0, "filename"))


@op("WriteFile", _STRING, effect=Effect.EXTERNAL)
def write_file(filename: Array, contents: Array) -> None:
    """Replace a file's bytes, making it and its folders if need be."""
    with _path(filename) as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.item())


@write_file.shape_rule
def write_file_shape(filename: TensorType, contents: TensorType) -> None:
    shapes.with_rank(filename.dims, 0, "filename")
    shapes.with_rank(contents.dims, 0, "contents")
