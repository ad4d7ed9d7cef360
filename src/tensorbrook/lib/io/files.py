"""Finding files, decompressing strings, and writing graphs."""

from __future__ import annotations

import os
import posixpath
from typing import Any

from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.errors import DataLossError, OperandError
from tensorbrook.core.op import Array, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import gfile
from tensorbrook.lib.io.streams import COMPRESSIONS, CompressionError, inflated
from tensorbrook.ops import filesystem
from tensorbrook.ops.strings.elements import STRING, collected, listed, per_element, require_one_of, shown
from tensorbrook.variables.variable import Variable

LONGEST_STRING = 1 << 31


def as_paths(paths: Any) -> Any:
    """Paths, alone or in lists, in the form in which they convert to a string tensor."""
    if isinstance(paths, str | os.PathLike):
        return os.fsencode(paths)
    return [as_paths(path) for path in paths] if nest.is_nested(paths) else paths


@op("MatchingFiles", STRING, effect=Effect.READS)
def matching_files_op(pattern: Array) -> Array:
    """The paths that match each pattern, sorted."""
    paths = sorted(os.fsencode(path) for each in listed(pattern) for path in gfile.glob(os.fsdecode(each)))
    return collected(paths, (len(paths),))


@matching_files_op.shape_rule
def matching_files_shape(pattern: TensorType) -> TensorType:
    if (pattern.rank or 0) > 1:
        raise OperandError(f"`pattern` must be a scalar or a vector, got shape {shapes.show(pattern.dims)}")
    return TensorType(dtypes.string, (None,))


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The paths that match a pattern, or each of several, sorted."""
    return matching_files_op(as_paths(pattern), name=name)


def match_filenames_once(pattern: Any, name: str | None = None) -> Variable:
    """A variable that holds the paths that match now."""
    return Variable(matching_files(pattern), trainable=False, name=name or "matching_filenames")


def _check_compression(compression_type: str) -> None:
    require_one_of(COMPRESSIONS, compression_type, "compression_type")


def _inflated(string: bytes, compression: str) -> bytes:
    whole = bytearray()
    try:
        for block in inflated([string], compression, max(8 * len(string), 1 << 20)):
            if len(whole) + len(block) > LONGEST_STRING:
                raise OperandError(f"{shown(string)} decompresses to more than the limit of {LONGEST_STRING} bytes")
            whole += block
    except CompressionError as error:
        raise DataLossError(None, None, f"Cannot decompress {shown(string)}: {error}") from None
    return bytes(whole)


@per_element("DecodeCompressed", check=_check_compression)
def decode_compressed_op(bytes: Array, *, compression_type: str = "") -> Array:
    """Each string, decompressed."""
    return (
        collected((_inflated(x, compression_type) for x in listed(bytes)), bytes.shape) if compression_type else bytes
    )


def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string, decompressed as "GZIP" or "ZLIB"."""
    return decode_compressed_op(bytes, compression_type=compression_type, name=name)


def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    """Write a graph's `GraphDef` to the file `name` in `logdir`, and return its path."""
    proto = graph_or_graph_def.as_graph_def() if hasattr(graph_or_graph_def, "as_graph_def") else graph_or_graph_def
    path = posixpath.join(filesystem.as_text(logdir), name)
    filesystem.write_atomically(path, str(proto).encode() if as_text else proto.SerializeToString(deterministic=True))
    return path
