"""The payload of a list of tensors: immutable to its users, yet written in constant time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook.core import dtypes, shapes, storage
from tensorbrook.core.dtypes import DType
from tensorbrook.core.shapes import Dim, Dims, TensorType
from tensorbrook.core.tensor import NDArray, Opaque

_MOST_UNDONE = 16  # versions; a list that is further behind takes a copy, so that two in use never fight over the items


def list_type(item: TensorType, length: Dim) -> TensorType:
    """The type of a list whose items all fit `item`."""
    return TensorType(dtypes.variant, (), item, length)


def blank_type(dtype: DType, dims: Dims, length: Dim) -> TensorType:
    """The type of a list that has not been written to, with what was declared of its items' shape."""
    return TensorType(
        dtypes.variant, (), TensorType(dtype, dims), length, dtype is dtypes.variant or not shapes.is_known(dims)
    )


def is_blank(type: TensorType) -> bool:
    """Whether this is a list, or a list of lists, of which no shape is known since nothing has been written."""
    return type.dtype is dtypes.variant and (type.blank or (type.element is not None and is_blank(type.element)))


def dense_type(type: TensorType) -> TensorType | None:
    """A tensor's or a list's type as one array, if that has a static shape. A blank list needs no elements."""
    if type.dtype is not dtypes.variant:
        return type if shapes.is_known(type.dims) else None
    if type.element is None or type.length is None:
        return None
    if is_blank(type):
        return TensorType(dtypes.int32, (0,))
    item = dense_type(type.element)
    return item and TensorType(item.dtype, (type.length, *(item.dims or ())))


class TensorList(Opaque):
    """One version of a list. An item that was never written is None, and stands for zeros.

    Versions share one dict, which the last one used owns. Each of the others keeps the changes that lead back to it
    from its neighbour. Items missing from the dict are the rows of `base`, if it has them.
    """

    def __init__(self, type: TensorType, items: dict[int, Any] | None = None, base: NDArray | None = None) -> None:
        assert type.length is not None
        self.type, self.length, self.base = type, type.length, base
        self._items = items or {}
        self._undo: tuple[TensorList, Mapping[int, Any]] | None = None

    def __getitem__(self, index: int) -> Any:
        with storage.lock:
            item = self._own().get(index, ...)
        if item is not ...:
            return item
        return self.base[index, ...] if self.base is not None and index < len(self.base) else None

    def written(self) -> list[int]:
        """The indices of the items that may not be None."""
        with storage.lock:
            indices = {*self._own(), *range(0 if self.base is None else len(self.base))}
        return [index for index in indices if index < self.length]

    def cost(self) -> int:
        """About how many items are written."""
        with storage.lock:
            return len(self._own()) + (0 if self.base is None else len(self.base))

    def as_rows(self) -> NDArray | None:
        """The array whose rows the items are, if there is one."""
        with storage.lock:
            return self.base if self.base is not None and len(self.base) == self.length and not self._own() else None

    def changed(self, type: TensorType, changes: Mapping[int, Any]) -> TensorList:
        """A version with other items at some indices."""
        successor = TensorList(type, None, self.base)
        with storage.lock:
            self._own()
            self._hand_over(successor, changes)
        return successor

    def _hand_over(self, heir: TensorList, changes: Mapping[int, Any]) -> None:
        items = heir._items = self._items
        heir._undo, self._undo = None, (heir, {index: items.get(index, ...) for index in changes})
        _apply(items, changes)

    def _own(self) -> dict[int, Any]:
        path, owner = [], self
        while owner._undo is not None:
            path.append((owner, owner._undo[1]))
            owner = owner._undo[0]
        if len(path) > _MOST_UNDONE:
            self._items, self._undo = dict(owner._items), None
            for _, changes in reversed(path):
                _apply(self._items, changes)
        else:
            for version, changes in reversed(path):
                owner._hand_over(version, changes)
                owner = version
        return self._items


def _apply(items: dict[int, Any], changes: Mapping[int, Any]) -> None:
    for index, item in changes.items():
        if item is ...:
            items.pop(index, None)
        else:
            items[index] = item
