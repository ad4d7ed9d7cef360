"""Native code takes and gives a list as one array, with a row for each item."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorbrook.control.build import input_of_type
from tensorbrook.core import dtypes
from tensorbrook.core.graph import Graph
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.core.tensor_list import TensorList, dense_type, is_blank


def has_lists(graph: Graph) -> bool:
    """Whether a graph takes or gives any."""
    return any(x.dtype is dtypes.variant for x in (*graph.inputs, *graph.outputs))


def as_native_code_sees(graph: Graph) -> Graph:
    """A graph with the outputs that its native code has. It serves only to describe those."""
    return replace(graph, outputs=tuple(input_of_type(dense_type(y.type) or y.type) for y in graph.outputs))


def call_with_lists(graph: Graph, native: Callable[[Sequence[Any]], list[Any] | None], arrays: Sequence[Any]) -> Any:
    """Run the native code of `graph`."""
    outputs = native([_rows(x, of.type) for x, of in zip(arrays, graph.inputs, strict=True)])
    return outputs and [_items(y, of.type) for y, of in zip(outputs, graph.outputs, strict=True)]


def _rows(items: Any, type: TensorType) -> Any:
    dense = dense_type(type)
    if not isinstance(items, TensorList) or dense is None or is_blank(type):
        return items
    rows = items.as_rows()
    if rows is None:
        assert type.element is not None
        rows = np.zeros(dense.dims, dense.dtype.numpy)
        for at in items.written():
            if (item := items[at]) is not None:
                rows[at] = _rows(item, type.element)
    return rows


def _items(rows: NDArray, type: TensorType) -> Any:
    if type.element is None:
        return rows
    if is_blank(type):
        return TensorList(type)
    if type.element.dtype is dtypes.variant:
        return TensorList(type, {at: _items(row, type.element) for at, row in enumerate(rows)})
    return TensorList(type, base=rows)
