"""Cursors' states and chunks as bytes: JSON, then the arrays that it refers to. Reading them runs nothing."""

from __future__ import annotations

import itertools
import json
import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, errors
from tensorbrook.data.chunks import Chunk
from tensorbrook.data.plan import Plan
from tensorbrook.data.sources import Rows

_VERSION = 1
_LENGTH = 8  # bytes, before the JSON


def encode(value: Any) -> bytes:
    """The bytes for what `Cursor.saved` allows, in lists and dicts."""
    blobs: list[bytes] = []

    def tagged(item: Any) -> dict[str, Any]:
        if isinstance(item, bytes):
            blobs.append(item)
            return {"$": "bytes", "length": len(item)}
        if isinstance(item, np.ndarray):
            data = item.ravel().tolist() if item.dtype.hasobject else item.tobytes()
            return {"$": "array", "dtype": dtypes.FROM_NUMPY[item.dtype].name, "shape": item.shape, "data": data}
        if isinstance(item, Chunk):
            return {"$": "chunk", "count": item.count, "columns": item.columns}
        if isinstance(item, Rows):
            return {"$": "rows", "table": item.table}
        if isinstance(item, BaseException):
            return {"$": "error", "code": getattr(item, "error_code", errors.UNKNOWN), "message": str(item)}
        what = "a dataset as an element, other than a window" if isinstance(item, Plan) else type(item).__name__
        raise errors.UnimplementedError(None, None, f"The pipeline holds {what}, which cannot be saved")

    text = json.dumps({"version": _VERSION, "value": value}, default=tagged, separators=(",", ":")).encode()
    return b"".join([len(text).to_bytes(_LENGTH, "little"), text, *blobs])


def decode(data: bytes) -> Any:
    """What was encoded."""
    end = _LENGTH + int.from_bytes(data[:_LENGTH], "little")
    text = data[_LENGTH:end]

    def untagged(item: dict[str, Any]) -> Any:
        nonlocal end
        match item.get("$"):
            case "bytes":
                return data[end : (end := end + item["length"])]
            case "array":
                return _array(dtypes.as_dtype(item["dtype"]), item["shape"], item["data"])
            case "chunk":
                return Chunk(item["count"], item["columns"])
            case "rows":
                return Rows(item["table"])
            case "error":
                return _ERRORS.get(item["code"], errors.UnknownError)(None, None, item["message"])
        return item

    try:
        found = json.loads(text, object_hook=untagged)
        if found["version"] != _VERSION or end != len(data):
            raise ValueError("its version or its length is wrong")
        return found["value"]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise errors.DataLossError(None, None, f"The saved state of a dataset is damaged: {error}") from None


def _array(dtype: dtypes.DType, shape: list[int], data: Any) -> Any:
    if dtype is not dtypes.string:
        return np.frombuffer(data, dtype.numpy).reshape(shape).copy()
    if len(data) != math.prod(shape) or not all(map(isinstance, data, itertools.repeat(bytes))):
        raise ValueError("a tensor of strings holds something else")
    return np.array(data, object).reshape(shape)


_ERRORS = {kind._code: kind for kind in errors._CodedError.__subclasses__()}
