"""TensorFlow's protocol buffer messages, built on first use from the tables here.

They live in a private descriptor pool, so they cannot clash with another package's, and there is no generated code to
tie us to a version of protobuf.
"""

from __future__ import annotations

import functools
from typing import Any

_PACKAGE = "tensorflow"

_ENUMS = {
    "DataType": (
        "DT_INVALID DT_FLOAT DT_DOUBLE DT_INT32 DT_UINT8 DT_INT16 DT_INT8 DT_STRING DT_COMPLEX64 DT_INT64 DT_BOOL "
        "DT_QINT8 DT_QUINT8 DT_QINT32 DT_BFLOAT16 DT_QINT16 DT_QUINT16 DT_UINT16 DT_COMPLEX128 DT_HALF DT_RESOURCE "
        "DT_VARIANT DT_UINT32 DT_UINT64"
    ),  # numbered from 0
}

# Each field by its number. A nested message comes after the one that holds it.
_MESSAGES = {
    "TensorShapeProto": {2: "repeated TensorShapeProto.Dim dim", 3: "bool unknown_rank"},
    "TensorShapeProto.Dim": {1: "int64 size", 2: "string name"},
    "TensorProto": {
        1: "DataType dtype",
        2: "TensorShapeProto tensor_shape",
        3: "int32 version_number",
        4: "bytes tensor_content",
        5: "repeated float float_val",
        6: "repeated double double_val",
        7: "repeated int32 int_val",
        8: "repeated bytes string_val",
        9: "repeated float scomplex_val",
        10: "repeated int64 int64_val",
        11: "repeated bool bool_val",
        12: "repeated double dcomplex_val",
        13: "repeated int32 half_val",
        16: "repeated uint32 uint32_val",
        17: "repeated uint64 uint64_val",
    },
}


@functools.cache
def message_class(name: str) -> Any:
    """The class of a message, such as "TensorProto"."""
    from google.protobuf import message_factory  # slow to import

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@functools.cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool  # slow to import

    file = descriptor_pb2.FileDescriptorProto(name="tensorbrook.proto", package=_PACKAGE, syntax="proto3")
    for name, members in _ENUMS.items():
        file.enum_type.add(name=name, value=[{"name": key, "number": at} for at, key in enumerate(members.split())])
    messages: dict[str, Any] = {}
    for name, fields in _MESSAGES.items():
        outer, _, own = name.rpartition(".")
        siblings = messages[outer].nested_type if outer else file.message_type
        messages[name] = siblings.add(name=own, field=[_field(number, text) for number, text in fields.items()])
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _field(number: int, declaration: str) -> dict[str, Any]:
    *repeated, kind, name = declaration.split()
    field = {"name": name, "number": number, "label": "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"}
    if kind in _MESSAGES or kind in _ENUMS:
        return field | {"type": "TYPE_ENUM" if kind in _ENUMS else "TYPE_MESSAGE", "type_name": f".{_PACKAGE}.{kind}"}
    return field | {"type": f"TYPE_{kind.upper()}"}
