"""`tf.print` of ragged tensors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest
from tensorbrook.core.overloads import overload
from tensorbrook.core.tensor import NDArray
from tensorbrook.function.callbacks import numpy_function
from tensorbrook.lib.printing import Verbatim, print_
from tensorbrook.lib.ragged.tensor import RaggedTensor


def _text(ends: int, values: NDArray, *nested_splits: NDArray) -> bytes:
    """Nested lists, each cut to `ends` items at either end, in TensorFlow's notation."""

    def listed(items: Any, splits: tuple[NDArray, ...]) -> str:
        kept = [*items[:ends], ..., *items[len(items) - ends :]] if 0 <= 2 * ends < len(items) else items
        return f"[{', '.join('...' if item is ... else shown(item, splits) for item in kept)}]"

    def shown(item: Any, splits: tuple[NDArray, ...]) -> str:
        if splits:
            start, limit = splits[0][item : item + 2]
            return listed(range(start, limit) if splits[1:] else values[start:limit], splits[1:])
        if np.ndim(item):
            return listed(item, ())
        if isinstance(item, bytes):
            return "'" + item.decode(errors="backslashreplace").replace("\\", "\\\\").replace("'", "\\'") + "'"
        return str(item).lower() if values.dtype.kind in "biuc" else f"{float(item):f}"

    return listed(range(len(nested_splits[0]) - 1), nested_splits).encode()


@overload(RaggedTensor, print_)
def _print(*inputs: Any, summarize: int = 3, **options: Any) -> Any:
    def printable(x: Any) -> Any:
        if not isinstance(x, RaggedTensor):
            return x
        parts = [x.flat_values, *x.nested_row_splits]
        return Verbatim(numpy_function(functools.partial(_text, summarize), parts, dtypes.string, stateful=False))

    return print_(*nest.map_structure(printable, inputs), summarize=summarize, **options)
