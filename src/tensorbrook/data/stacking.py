"""Stacking elements into a batch and slicing one into rows, on the arrays of dense, ragged and sparse tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook.core import errors, nest, shapes
from tensorbrook.core.shapes import Dims
from tensorbrook.core.tensor import NDArray
from tensorbrook.data.chunks import Chunk, Column, Element, loose, stacked
from tensorbrook.data.elements import spans
from tensorbrook.data.plan import invalid
from tensorbrook.lib.ragged.tensor import RaggedTensorSpec
from tensorbrook.lib.sparse.tensor import SparseTensorSpec


class Stacker:
    """Goes between rows that have these specs and batches of them."""

    def __init__(self, row_specs: Any) -> None:
        leaves = nest.flatten(row_specs)
        self._leaves = list(zip(leaves, spans(leaves), strict=True))
        self.is_dense = not any(isinstance(spec, RaggedTensorSpec | SparseTensorSpec) for spec in leaves)

    def stack(self, rows: Chunk) -> list[Any]:
        """The batch."""
        arrays: list[Any] = []
        for spec, span in self._leaves:
            if isinstance(spec, RaggedTensorSpec):
                arrays += _stack_ragged(*map(loose, rows.columns[span]), dtype=spec.row_splits_dtype.numpy)
            elif isinstance(spec, SparseTensorSpec):
                arrays += _stack_sparse(*map(loose, rows.columns[span]))
            else:
                arrays += [_stack_dense(column, at) for at, column in enumerate(rows.columns[span], span.start)]
        return arrays

    def unstack(self, batch: Element) -> Chunk:
        """The rows."""
        columns: list[Column] = []
        rest = iter(batch)
        for spec, span in self._leaves:
            own = list(itertools.islice(rest, span.stop - span.start + isinstance(spec, RaggedTensorSpec)))
            if isinstance(spec, RaggedTensorSpec):
                columns += _unstack_ragged(*own)
            else:
                columns += _unstack_sparse(*own) if isinstance(spec, SparseTensorSpec) else own
        if any(type(column) is np.ndarray and column.ndim == 0 for column in columns):
            raise invalid("Input element must have a non-scalar value in each component")
        counts = sorted(set(map(len, columns)))
        if len(counts) != 1:
            raise invalid(f"Input element must have the same batch size in each component, got {counts}")
        return Chunk(counts[0], columns)


def _stack_dense(column: Column, component: int) -> NDArray:
    array = stacked(column)
    if array is None:
        first = column[0].shape
        at, other = next((at, x.shape) for at, x in enumerate(column) if x.shape != first)
        raise invalid(
            f"Cannot batch tensors with different shapes in component {component}. First element had shape "
            f"{shapes.show(first)} and element {at} had shape {shapes.show(other)}. Use padded_batch or ragged_batch."
        )
    return array


def _splits(lengths: Any, dtype: Any) -> NDArray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(dtype)


def _stack_ragged(values: list[NDArray], *levels: list[NDArray], dtype: Any) -> list[NDArray]:
    if len({x.shape[1:] for x in values}) > 1:
        raise invalid("Cannot batch ragged tensors whose dense inner axes differ")
    outer = [len(x) - 1 for x in levels[0]] if levels else list(map(len, values))
    inner = [np.concatenate([x[1:] - x[:-1] for x in level]) for level in levels]
    return [np.concatenate(values), *(_splits(lengths, dtype) for lengths in (outer, *inner))]


def _unstack_ragged(values: NDArray, outer: NDArray, *levels: NDArray) -> list[Column]:
    bounds, columns = outer, []
    for splits in levels:
        columns.append(
            [splits[start : stop + 1] - splits[start] for start, stop in itertools.pairwise(bounds.tolist())]
        )
        bounds = splits[bounds]
    return [_cut(values, bounds), *columns]


def _cut(array: NDArray, bounds: NDArray) -> list[NDArray]:
    return [array[start:stop] for start, stop in itertools.pairwise(bounds.tolist())]


def _stack_sparse(indices: list[NDArray], values: list[NDArray], dense_shapes: list[NDArray]) -> list[NDArray]:
    if len(set(map(len, dense_shapes))) > 1:
        raise invalid("Cannot batch sparse tensors of different ranks")
    owners = np.repeat(np.arange(len(values)), list(map(len, values)))
    shape = np.array([len(values), *np.max(dense_shapes, 0)], np.int64)
    return [np.column_stack([owners, np.concatenate(indices)]), np.concatenate(values), shape]


def _unstack_sparse(indices: NDArray, values: NDArray, shape: NDArray) -> list[Column]:
    order = np.argsort(indices[:, 0], kind="stable")
    bounds = np.searchsorted(indices[order, 0], np.arange(shape[0] + 1))
    return [_cut(indices[order, 1:], bounds), _cut(values[order], bounds), [shape[1:]] * int(shape[0])]


def padded(column: Column, dims: Dims, value: NDArray) -> NDArray:
    """The rows stacked, each padded to `dims`, or where that has None to the longest."""
    rows: Sequence[NDArray] = loose(column)
    assert dims is not None
    if ranks := {row.ndim for row in rows} - {len(dims)}:
        raise invalid(f"All elements in a batch must have the rank of the padded shape, {len(dims)}; got {ranks.pop()}")
    longest = list(map(max, zip(*[row.shape for row in rows], strict=True)))
    shape = [most if dim is None else dim for dim, most in zip(dims, longest, strict=True)]
    if any(map(int.__lt__, shape, longest)):
        message = f"Attempted to pad to a smaller size than the input element: {shape} cannot hold {longest}"
        raise errors.DataLossError(None, None, message)
    batch: Any = np.full((len(rows), *shape), value, rows[0].dtype)
    if len(shape) == 1:
        for at, row in enumerate(rows):
            batch[at, : len(row)] = row
    else:
        for at, row in enumerate(rows):
            batch[(at, *map(slice, row.shape), ...)] = row
    return np.asarray(batch)
