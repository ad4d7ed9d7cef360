"""Dense and sparse tensors as strings."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Array, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.io import wire
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.sparse.tensor import SparseTensor, as_sparse
from tensorbrook.lib.tensor_proto import make_ndarray
from tensorbrook.ops.checksums import read_varint
from tensorbrook.ops.strings.elements import STRING, collected, listed

_PARTS = 3  # of a sparse tensor: indices, values and shape


def as_proto(array: NDArray) -> Any:
    """The `TensorProto` that TensorFlow's kernels write for an array."""
    content = {"string_val": listed(array)} if array.dtype.hasobject else {"tensor_content": array.tobytes()}
    shape = {"dim": [{"size": dim} for dim in array.shape]}
    return message_class("TensorProto")(dtype=int(dtypes.FROM_NUMPY[array.dtype]), tensor_shape=shape, **content)


def to_bytes(array: NDArray) -> bytes:
    """An array as a serialised `TensorProto`."""
    return bytes(as_proto(array).SerializeToString())


def from_bytes(serialized: bytes, dtype: DType) -> NDArray:
    """The array in a serialised `TensorProto`, which must be of this dtype."""
    return from_proto(wire.read("TensorProto", serialized), dtype)


def from_proto(proto: Any, dtype: DType) -> NDArray:
    """The array in a `TensorProto` that comes from a file."""
    if proto.dtype != int(dtype):
        found = next((other.name for other in dtypes.ANY if int(other) == proto.dtype), "no dtype")
        raise OperandError(f"Type mismatch: asked for {dtype.name}, but the string holds a tensor of {found}")
    dims = tuple(dim.size for dim in proto.tensor_shape.dim)
    try:
        if min(dims, default=0) < 0:
            raise ValueError("a size is negative")
        if dtype is dtypes.string and (content := proto.tensor_content):
            return packed_strings(content, math.prod(dims)).reshape(dims)
        return make_ndarray(proto)
    except (ValueError, OverflowError) as error:
        raise OperandError(f"the string does not hold a tensor of shape {shapes.show(dims)}: {error}") from None


def packed_strings(content: bytes, count: int) -> NDArray:
    """All the lengths come first, and then all the bytes."""
    lengths, at = [], 0
    for _ in range(count):
        length, at = read_varint(content, at)
        lengths.append(length)
    if at + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up")
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=at))
    return collected((content[start:end] for start, end in bounds), (count,))


@op("SerializeTensor")
def serialize_op(tensor: Array) -> Array:
    """A tensor as a serialised `TensorProto`."""
    return np.array(to_bytes(tensor), object)


@serialize_op.shape_rule
def serialize_shape(tensor: TensorType) -> TensorType:
    return TensorType(dtypes.string, ())


@op("ParseTensor", STRING)
def parse_op(serialized: Array, *, out_type: DType) -> Array:
    """The tensor in a serialised `TensorProto`."""
    return from_bytes(serialized.item(), out_type)


@parse_op.shape_rule
def parse_shape(serialized: TensorType, *, out_type: DType) -> TensorType:
    shapes.with_rank(serialized.dims, 0, "`serialized`")
    return TensorType(out_type, None)


def _require_string(out_type: DType) -> None:
    if out_type is not dtypes.string:
        raise NotImplementedError(f"A sparse tensor can be serialised only as strings, not as {out_type.name}")


@op("SerializeManySparse")
def serialize_many_op(
    sparse_indices: Indices, sparse_values: Array, sparse_shape: Indices, *, out_type: DType = dtypes.string
) -> Array:
    """For each row of a sparse tensor, its three parts as strings."""
    order = np.argsort(sparse_indices[:, 0], kind="stable")
    indices, values, count = sparse_indices[order], sparse_values[order], int(sparse_shape[0])
    if count < 0 or (len(indices) and not 0 <= indices[0, 0] <= indices[-1, 0] < count):
        raise OperandError(f"the first index of each entry must be in [0, {count})")
    bounds, shape = indices[:, 0].searchsorted(np.arange(count + 1)), to_bytes(sparse_shape[1:])
    rows = ((to_bytes(indices[a:b, 1:]), to_bytes(values[a:b]), shape) for a, b in itertools.pairwise(bounds))
    return collected(itertools.chain.from_iterable(rows), (count, _PARTS))


@serialize_many_op.shape_rule
def serialize_many_shape(indices: TensorType, values: TensorType, shape: TensorType, *, out_type: DType) -> TensorType:
    _require_string(out_type)
    sizes = shapes.with_rank(values.dims, 1, "the values") + shapes.with_rank(shape.dims, 1, "the shape")
    if (shapes.merge(indices.dims, sizes, "the indices' shape, and the numbers of values and axes") or ())[1] in (0, 1):
        raise OperandError("the sparse tensor must have rank 2 or more")
    return TensorType(dtypes.string, (None, _PARTS))


@op("DeserializeManySparse", STRING)
def deserialize_many_op(serialized_sparse: Array, *, dtype: DType) -> list[Array]:
    """The parts of the sparse tensor whose rows were serialised."""
    types = dtypes.int64, dtype, dtypes.int64
    rows = [list(map(from_bytes, row, types)) for row in serialized_sparse.tolist()]
    if not rows:
        raise OperandError("there must be at least one serialised sparse tensor")
    for at, (indices, values, shape) in enumerate(rows):
        if values.ndim != 1 or shape.shape != (rows[0][2].size,) or indices.shape != (len(values), len(shape)):
            raise OperandError(f"row {at} is not a sparse tensor of the same rank as the first")
    places, entries, sizes = zip(*rows, strict=True)
    numbers = np.arange(len(rows)).repeat(list(map(len, entries)))
    whole = np.array([len(rows), *np.max(sizes, 0)])
    return [np.column_stack([numbers, np.concatenate(places)]), np.concatenate(entries), whole]


@deserialize_many_op.shape_rule
def deserialize_many_shape(serialized_sparse: TensorType, *, dtype: DType) -> list[TensorType]:
    shapes.merge(serialized_sparse.dims, (None, _PARTS), "the shapes of `serialized_sparse` and of rows of three")
    return [TensorType(dtypes.int64, (None, None)), TensorType(dtype, (None,)), TensorType(dtypes.int64, (None,))]


for _op in (serialize_op, parse_op, serialize_many_op, deserialize_many_op):
    _op.no_gradient()


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A tensor as one string, which holds a `TensorProto`."""
    return serialize_op(tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor that `serialize_tensor` was given, whose dtype must be `out_type`."""
    return parse_op(serialized, out_type=as_dtype(out_type), name=name)


def serialize_parts(*parts: Tensor, out_type: DType) -> Tensor:
    """The parts of a sparse tensor, as a vector of strings."""
    _require_string(out_type)
    return arrays.stack(list(map(serialize_op, parts)))


def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """A sparse tensor as three strings."""
    return arrays.identity(serialize_parts(*as_sparse(sp_input).parts, out_type=as_dtype(out_type)), name)  # type: ignore[no-any-return]


def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """Each row of a sparse tensor as three strings."""
    return serialize_many_op(*as_sparse(sp_input).parts, out_type=as_dtype(out_type), name=name)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The sparse tensor whose rows were serialised. `rank`, if given, is that of the result."""
    indices, values, shape = deserialize_many_op.results(serialized_sparse, dtype=as_dtype(dtype), name=name)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
