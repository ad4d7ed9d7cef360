"""Reading a signature's inputs from `.npy`, `.npz` and JSON files. Nothing in a file is run, or changed to fit."""

from __future__ import annotations

import base64
import io
import json
import sys
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops import filesystem

_NUMPY_MARKS = b"\x93NUMPY", b"PK"
_PICKLE_MARK = b"\x80"


def read_inputs(sources: list[str], specs: Mapping[str, TensorSpec]) -> dict[str, NDArray]:
    """The arrays in some sources, by name. A source is `FILE` or `NAME=FILE`, and `-` is standard input."""
    found: dict[str, NDArray] = {}
    for source in sources:
        name, _, path = source.partition("=")
        wanted, path = ([name], path) if path and name in specs else (list(specs), source)
        try:
            data = sys.stdin.buffer.read() if path == "-" else filesystem.read_bytes(path)
            for key, value in _by_name(_parsed(data), wanted, specs).items():
                if key in found:
                    raise ValueError(f"the input {key!r} is given twice")
                found[key] = _fitted(key, value, specs[key])
        except (ValueError, EOFError, RecursionError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from None
    return found


def _parsed(data: bytes) -> Any:
    if data.startswith(_PICKLE_MARK):
        raise ValueError("pickles are not read, since they can run code. Save the arrays with numpy.savez.")
    if data.startswith(_NUMPY_MARKS):
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    try:
        return json.loads(data, object_pairs_hook=_json_object)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is neither .npy, .npz nor JSON: {error}") from None


def _json_object(pairs: list[tuple[str, Any]]) -> Any:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice in one object")
        found[key] = value
    return base64.b64decode(str(found["b64"]), validate=True) if found.keys() == {"b64"} else found


def _by_name(value: Any, wanted: list[str], specs: Mapping[str, TensorSpec]) -> Mapping[str, Any]:
    """A file holds one input, inputs by name, or a list of rows by name; or TensorFlow Serving's request for those."""
    if isinstance(value, dict) and len(value) == 1 and not value.keys() & specs.keys():
        (key,) = value
        value = value[key] if key in ("inputs", "instances", "arr_0") else value
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        if odd := next((at for at, row in enumerate(value) if row.keys() != value[0].keys()), 0):
            raise ValueError(f"row {odd + 1} has the keys {list(value[odd])}, but row 1 has {list(value[0])}")
        value = {key: [row[key] for row in value] for key in value[0]}
    if not isinstance(value, dict):
        if len(wanted) != 1:
            raise ValueError(f"it has one array, but the inputs are {wanted}. Name them, or write NAME=FILE.")
        return {wanted[0]: value}
    if unknown := [key for key in value if key not in wanted]:
        raise ValueError(f"there is no input {unknown[0]!r}; the inputs are {wanted}")
    return value


def _fitted(name: str, value: Any, spec: TensorSpec) -> NDArray:
    try:
        array = _as_dtype(value if isinstance(value, np.ndarray) else np.array(value, object), spec.dtype)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the input {name!r} takes {spec.dtype.name}, but {error}") from None
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"the input {name!r} takes the shape {spec.shape}, got {array.shape}")
    return array


def _as_dtype(array: NDArray, dtype: DType) -> NDArray:
    """Floats may be rounded, and nothing else may change."""
    is_text = dtype is dtypes.string
    if is_text or array.dtype.kind not in "biufc":
        items, allowed = array.ravel().tolist(), (str, bytes) if is_text else (bool, int, float)
        for at, item in enumerate(items):
            if type(item) not in allowed:
                if isinstance(item, list):
                    raise ValueError("its rows differ in length")
                place = list(map(int, np.unravel_index(at, array.shape)))
                raise ValueError(f"it has {'null' if item is None else repr(item)[:40]} at {place}")
        if is_text:
            return np.array([x.encode() if isinstance(x, str) else x for x in items], object).reshape(array.shape)
    if array.dtype.kind == "c" and not dtype.is_complex:
        raise ValueError("it has complex numbers")
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
        is_changed = np.isinf(result) & (abs(array) != np.inf) if dtype in dtypes.INEXACT else result != array
    if np.any(is_changed):
        raise ValueError(f"it has {array[is_changed].flat[0]}, which that cannot hold")
    return result
