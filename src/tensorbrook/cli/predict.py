"""`tensorbrook predict`."""

from __future__ import annotations

import base64
import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorbrook.cli.inputs import read_inputs
from tensorbrook.cli.models import chosen_signature
from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops import filesystem
from tensorbrook.saving.models.loading import load


def predict(path: str, sources: list[str], signature: str | None, tags: list[str] | None, output: str | None) -> None:
    """Run a model's signature on inputs from files, and print its results as JSON or write them to `output`."""
    if output is not None and not output.endswith((".json", ".npy", ".npz")):
        raise ValueError(f"the output must be a .json, .npy or .npz file, got {output}")
    signatures = load(path, tags).signatures
    function = signatures[chosen_signature(signatures, signature)]
    by_keyword = function.structured_input_signature[1]
    keywords = {getattr(spec, "name", None) or keyword: keyword for keyword, spec in by_keyword.items()}
    specs = {name: by_keyword[keyword] for name, keyword in keywords.items()}
    if composite := [name for name, spec in specs.items() if not isinstance(spec, TensorSpec)]:
        raise ValueError(f"the inputs {composite} are sparse or ragged, and files give only dense ones")
    inputs = read_inputs(sources, specs)
    if missing := sorted(specs.keys() - inputs.keys()):
        raise ValueError(f"no value is given for the inputs {missing}")
    results = _arrays(function(**{keywords[name]: convert(x) for name, x in inputs.items()}))
    if output is None:
        print(_as_json(results))
    else:
        filesystem.write_atomically(output, _as_file(results, output))


def _arrays(results: Mapping[str, Any]) -> dict[str, NDArray]:
    """The parts of a sparse or ragged result are numbered."""
    found = {}
    for name, result in sorted(results.items()):
        for at, part in enumerate(nest.flatten(result, expand_composites=True)):
            found[name if isinstance(result, Tensor) else f"{name}/{at}"] = part.array
    return found


def _as_json(results: Mapping[str, NDArray]) -> str:
    return json.dumps({name: _shortest(x).tolist() for name, x in results.items()}, default=_json_value)


def _shortest(array: NDArray) -> NDArray:
    """Floats as the fewest digits that give them back."""
    is_narrow = dtypes.FROM_NUMPY[array.dtype].is_floating and array.itemsize < 8
    return array.astype(np.float32).astype(str).astype(float) if is_narrow else array


def _json_value(value: bytes | complex) -> Any:
    if isinstance(value, complex):
        return [value.real, value.imag]
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}


def _as_file(results: Mapping[str, NDArray], name: str) -> bytes:
    if name.endswith(".json"):
        return f"{_as_json(results)}\n".encode()
    if name.endswith(".npy"):
        if len(results) != 1:
            raise ValueError(f"a .npy file holds one array, but the results are {list(results)}. Write a .npz file.")
        return _as_npy(*results.values())
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # `np.savez` would take a result called "file" for its argument
        for key, array in results.items():
            archive.writestr(f"{key}.npy", _as_npy(array))
    return file.getvalue()


def _as_npy(array: NDArray) -> bytes:
    if array.dtype.hasobject and any(x.endswith(b"\0") for x in array.flat):
        raise ValueError("NumPy's files cannot hold a string that ends with a NUL. Write a .json file.")
    file, is_foreign = io.BytesIO(), dtypes.FROM_NUMPY[array.dtype].is_floating and array.dtype.char not in "efd"
    np.save(file, array.astype(bytes if array.dtype.hasobject else np.float32 if is_foreign else array.dtype))
    return file.getvalue()
