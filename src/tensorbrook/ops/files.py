"""Ops that read and write whole files."""

from __future__ import annotations

import posixpath

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Array, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.ops import filesystem

_STRING = frozenset({dtypes.string})


@op("ReadFile", _STRING, effect=Effect.EXTERNAL)
def read_file(filename: Array) -> Array:
    """The bytes of a file."""
    return np.array(filesystem.read_bytes(filename.item()), object)


@read_file.shape_rule
def read_file_shape(filename: TensorType) -> TensorType:
    return TensorType(dtypes.string, shapes.with_rank(filename.dims, 0, "filename"))


@op("WriteFile", _STRING, effect=Effect.EXTERNAL)
def write_file(filename: Array, contents: Array) -> None:
    """Replace a file's bytes, making it and its folders if need be."""
    with filesystem.using(filename.item()) as (files, name):
        if filesystem.status_of(folder := posixpath.dirname(name) or ".") is None:
            files.make_folders(folder)
        with files.open(name, "wb") as file:
            file.write(contents.item())


@write_file.shape_rule
def write_file_shape(filename: TensorType, contents: TensorType) -> None:
    shapes.with_rank(filename.dims, 0, "filename")
    shapes.with_rank(contents.dims, 0, "contents")
