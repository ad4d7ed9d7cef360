"""The string functions whose signatures were different in TensorFlow 1."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.arrays import expand_dims
from tensorbrook.lib.ragged.tensor import RaggedTensor
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.lib.strings import elementwise, joining, splitting
from tensorbrook.lib.strings.arguments import as_strings
from tensorbrook.ops.strings import splitting as ops


def _either(new: Any, old: Any, names: str) -> Any:
    if new is not None and old is not None:
        raise ValueError(f"Give only one of {names}")
    return old if new is None else new


def _is_sparse(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', got {result_type!r}")
    return result_type == "SparseTensor"


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Cut a vector of strings at each of the bytes in `sep`, by default a space. If it has none, cut into bytes."""
    cuts = _either(sep, delimiter, "sep and delimiter")
    indices, tokens, shape = ops.string_split.results(
        as_strings(source), " " if cuts is None else cuts, skip_empty=bool(skip_empty), name=name
    )
    if _is_sparse(result_type):
        return SparseTensor(indices, tokens, shape)
    return RaggedTensor.from_value_rowids(tokens, indices[:, 0], shape[0], validate=False)


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """`tf.strings.split`, by default to a sparse tensor. A scalar counts as a vector of one."""
    given = _either(input, source, "input and source")
    strings = given if isinstance(given, RaggedTensor) else as_strings(given)
    tokens = splitting.split(expand_dims(strings, 0) if strings.shape.rank == 0 else strings, sep, maxsplit, name)
    return tokens.to_sparse() if _is_sparse(result_type) else tokens


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Any:
    """`tf.strings.reduce_join`."""
    axis = _either(axis, reduction_indices, "axis and reduction_indices")
    return joining.reduce_join(inputs, axis, _either(keepdims, keep_dims, "keepdims and keep_dims"), separator, name)


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """`tf.strings.length`."""
    return elementwise.length(input, unit, name)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """`tf.strings.substr`."""
    return elementwise.substr(input, pos, len, unit, name)


def to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: str | None = None, input: Any = None
) -> Tensor:
    """`tf.strings.to_number`."""
    return elementwise.to_number(_either(input, string_tensor, "input and string_tensor"), out_type, name)


def to_hash_bucket(
    string_tensor: Any = None, num_buckets: Any = None, name: str | None = None, input: Any = None
) -> Tensor:
    """`tf.strings.to_hash_bucket`."""
    return elementwise.to_hash_bucket(_either(input, string_tensor, "input and string_tensor"), num_buckets, name)


string_join, string_strip, string_to_number = joining.join, elementwise.strip, to_number
string_to_hash_bucket, string_to_hash_bucket_fast = to_hash_bucket, elementwise.to_hash_bucket_fast
string_to_hash_bucket_strong = elementwise.to_hash_bucket_strong
