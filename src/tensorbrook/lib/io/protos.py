"""Any protocol buffer message as tensors of its fields, and examples in JSON."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, errors, shapes
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.lib.schema import message_class
from tensorbrook.ops import filesystem
from tensorbrook.ops.strings.elements import STRING, collected, encoded, listed, per_element, require_one_of, shown

_LOCAL, _INLINE = "local://", "bytes://"
# By the number of a field's C++ type: the dtypes as which it may be read. An unsigned number may be taken as signed.
_READ_AS = {
    1: "int32 int64",
    2: "int64",
    3: "uint32 uint64 int32 int64",
    4: "uint64 int64",
    5: "float64",
    6: "float32 float64",
    7: "bool",
    8: "int32",
    9: "string",
    10: "string",
}


class DecodeProtoV2(NamedTuple):
    """How many values each message has for each field, and each field's values, padded."""

    sizes: Tensor
    values: list[Tensor]


@functools.lru_cache(64)
def _class_of(message_type: str, source: str) -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # slow to import
    from google.protobuf.message import DecodeError

    pools = [message_class("Example").DESCRIPTOR.file.pool, descriptor_pool.Default()]
    if source != _LOCAL:
        files = encoded(source.removeprefix(_INLINE)) if source.startswith(_INLINE) else filesystem.read_bytes(source)
        pools = [descriptor_pool.DescriptorPool()]
        try:
            for file in descriptor_pb2.FileDescriptorSet.FromString(files).file:
                pools[0].Add(file)
        except (DecodeError, TypeError) as error:
            raise OperandError(f"descriptor_source does not hold a whole FileDescriptorSet: {error}") from None
    for pool in pools:
        try:
            return message_factory.GetMessageClass(pool.FindMessageTypeByName(message_type))
        except KeyError:
            continue
    raise OperandError(f"no descriptor was found for the message type {message_type}")


def _field(message: Any, name: str, dtype: DType) -> Any:
    field = message.DESCRIPTOR.fields_by_name.get(name)
    if field is None:
        raise OperandError(f"{message.DESCRIPTOR.full_name} has no field {name!r}")
    if dtype.name not in _READ_AS[field.cpp_type].split():
        raise OperandError(f"the field {name!r} needs a dtype among {_READ_AS[field.cpp_type]}; got {dtype.name}")
    if field.message_type and field.message_type.GetOptions().map_entry:
        raise errors.UnimplementedError(None, None, f"The field {name!r} is a map, which is not supported")
    return field


def _is_repeated(field: Any) -> bool:
    return isinstance(field.default_value, list)


def _stored(field: Any, value: Any) -> Any:
    return value.SerializeToString() if field.message_type else value.encode() if isinstance(value, str) else value


def _padded(field: Any, rows: Sequence[Sequence[Any]], dtype: DType) -> NDArray:
    blank = b"" if dtype is dtypes.string else 0
    padding = blank if field.message_type or _is_repeated(field) else _stored(field, field.default_value)
    table = np.full((len(rows), max([1, *map(len, rows)])), padding, object)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = collected((_stored(field, value) for value in values), (len(values),))
    is_unsigned = field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64)
    return (table.astype(np.uint64) if is_unsigned else table).astype(dtype.numpy)


@op("DecodeProtoV2", STRING)
def decode_op(
    bytes: Array,
    *,
    message_type: str,
    field_names: tuple[str, ...],
    output_types: tuple[DType, ...],
    descriptor_source: str = _LOCAL,
    message_format: str = "binary",
    sanitize: bool = False,  # which asks for the full parse that every message gets here
) -> list[Array]:
    """The number of values of each field, and then each field's values along a new last axis."""
    from google.protobuf import message, text_format  # slow to import

    kind = _class_of(message_type, descriptor_source)
    fields = [_field(kind, *pair) for pair in zip(field_names, output_types, strict=True)]
    try:
        parse = kind.FromString if message_format == "binary" else lambda text: text_format.Parse(text, kind())
        present = [dict(parse(serialized).ListFields()) for serialized in listed(bytes)]
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise errors.DataLossError(None, None, f"Cannot parse a {message_type}: {error}") from None
    columns = [[() if x not in own else own[x] if _is_repeated(x) else [own[x]] for own in present] for x in fields]
    sizes = np.array([list(map(len, rows)) for rows in columns]).T.reshape(*bytes.shape, len(fields))
    tables = map(_padded, fields, columns, output_types)
    return [sizes, *(table.reshape(*bytes.shape, table.shape[1]) for table in tables)]


@decode_op.shape_rule
def decode_shape(
    bytes: TensorType, *, field_names: Any, output_types: Any, message_format: str, **attrs: Any
) -> list[TensorType]:
    require_one_of(("binary", "text"), message_format, "message_format")
    if len(field_names) != len(output_types):
        raise OperandError(f"there are {len(output_types)} output_types for {len(field_names)} fields")
    lasts = [(dtypes.int32, len(field_names)), *((dtype, None) for dtype in output_types)]
    return [TensorType(dtype, None if bytes.dims is None else (*bytes.dims, last)) for dtype, last in lasts]


def _put(message: Any, field: Any, values: list[Any]) -> None:
    bits = {field.CPPTYPE_UINT32: 32, field.CPPTYPE_UINT64: 64}.get(field.cpp_type)
    for value in values:
        value = value % (1 << bits) if bits else value
        own = getattr(message, field.name)
        if field.message_type:
            (own.add() if _is_repeated(field) else own).MergeFromString(value)
        elif _is_repeated(field):
            own.append(value)
        else:
            setattr(message, field.name, value)


@op("EncodeProto")
def encode_op(
    sizes: Indices,
    values: list[AnyArray],
    *,
    field_names: tuple[str, ...],
    message_type: str,
    descriptor_source: str = _LOCAL,
) -> Array:
    """The inverse of `decode_op`."""
    from google.protobuf.message import DecodeError  # slow to import

    kind, shape = _class_of(message_type, descriptor_source), sizes.shape[:-1]
    messages = [kind() for _ in range(math.prod(shape))]
    for at, (name, table) in enumerate(zip(field_names, values, strict=True)):
        field, counts = _field(kind, name, dtypes.FROM_NUMPY[table.dtype]), sizes[..., at].ravel()
        if table.shape[:-1] != shape or not table.ndim or ((counts < 0) | (counts > table.shape[-1])).any():
            raise OperandError(f"the values of {name!r}, of shape {shapes.show(table.shape)}, do not fit `sizes`")
        try:
            for message, row, count in zip(messages, table.reshape(len(counts), table.shape[-1]), counts, strict=True):
                _put(message, field, row[:count].tolist())
        except (DecodeError, ValueError) as error:
            raise OperandError(f"a value of {name!r} does not fit the field: {error}") from None
    return collected((message.SerializeToString() for message in messages), shape)


@encode_op.shape_rule
def encode_shape(sizes: TensorType, values: list[TensorType], *, field_names: Any, **attrs: Any) -> TensorType:
    shapes.require_rank_at_least(sizes.dims, 1, "`sizes`")
    if len(values) != len(field_names) or (sizes.dims and sizes.dims[-1] not in (None, len(values))):
        raise OperandError(f"there must be values and sizes for each of the {len(field_names)} fields")
    return TensorType(dtypes.string, None if sizes.dims is None else sizes.dims[:-1])


decode_op.no_gradient()
encode_op.no_gradient()


@per_element("DecodeJSONExample")
def json_example_op(json_examples: Array) -> Array:
    """Each `Example` in JSON, serialised."""
    from google.protobuf import json_format  # slow to import

    def serialized(text: bytes) -> Any:
        try:
            packed = json_format.Parse(text, message_class("Example")()).SerializeToString()
        except (json_format.ParseError, UnicodeDecodeError) as error:
            raise OperandError(f"{shown(text)} is not an Example in JSON: {error}") from None
        return message_class("UnpackedExample").FromString(packed).SerializeToString()

    return collected(map(serialized, listed(json_examples)), json_examples.shape)


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Each `Example` in JSON, in the binary form that `parse_example` reads."""
    return json_example_op(json_examples, name=name)


def _attrs(message_type: str, field_names: Sequence[str], source: str | bytes) -> dict[str, Any]:
    text = source if isinstance(source, str) else source.decode(errors="surrogateescape")
    return {"message_type": message_type, "field_names": tuple(field_names), "descriptor_source": text}


def decode_proto(
    bytes: Any,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[Any],
    descriptor_source: Any = _LOCAL,
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> DecodeProtoV2:
    """Some fields of each serialised message. A field that is a message stays serialised.

    `descriptor_source` is a file that holds a `FileDescriptorSet`, or "bytes://" and such a set, or "local://" for the
    types that this process has imported.
    """
    attrs = _attrs(message_type, field_names, descriptor_source) | {"output_types": tuple(map(as_dtype, output_types))}
    sizes, *values = decode_op.results(bytes, message_format=message_format, sanitize=sanitize, name=name, **attrs)
    return DecodeProtoV2(sizes, values)


def encode_proto(
    sizes: Any,
    values: Sequence[Any],
    field_names: Sequence[str],
    message_type: str,
    descriptor_source: Any = _LOCAL,
    name: str | None = None,
) -> Tensor:
    """Serialised messages, from what `decode_proto` gives."""
    return encode_op(sizes, list(values), name=name, **_attrs(message_type, field_names, descriptor_source))
