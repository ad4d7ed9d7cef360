"""The places that a staged statement may assign: variables, attributes and items."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, MutableMapping, MutableSequence
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.context import local
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import filling, lists

UNDEFINED: Any = object()  # what a place holds before it is assigned


class Place(ABC):
    """Somewhere that holds a value. `label` is how the source spells it."""

    label: str

    @abstractmethod
    def get(self) -> Any:
        """The value, or `UNDEFINED`."""

    def set(self, value: Any) -> None:
        """Assign the value, or delete it for `UNDEFINED`. A property's setter runs only for a change."""
        if value is not self.get():
            self._delete() if value is UNDEFINED else self._assign(value)

    @abstractmethod
    def _assign(self, value: Any) -> None: ...

    @abstractmethod
    def _delete(self) -> None: ...


class Cell(Place):
    """A local or nonlocal variable."""

    def __init__(self, label: str, cell: CellType) -> None:
        self.label, self._cell = label, cell

    def get(self) -> Any:
        """The value, or `UNDEFINED`."""
        return contents(self._cell)

    def _assign(self, value: Any) -> None:
        self._cell.cell_contents = value

    def _delete(self) -> None:
        del self._cell.cell_contents


class Field(Place):
    """Part of an object. `locate` gives the object and the key, unless the statement itself has yet to make them."""

    def __init__(self, label: str, locate: Callable[[], tuple[Any, Any]]) -> None:
        self.label = label
        try:
            self.owner, self._key = locate()
        except (NameError, AttributeError, LookupError, TypeError):
            self.owner = UNDEFINED


class Attribute(Field):
    """`owner.key`."""

    def get(self) -> Any:
        """The value, or `UNDEFINED`."""
        return getattr(self.owner, self._key, UNDEFINED)

    def _assign(self, value: Any) -> None:
        setattr(self.owner, self._key, value)

    def _delete(self) -> None:
        delattr(self.owner, self._key)


class Item(Field):
    """`owner[key]`, in a list or dict. A global variable is one too."""

    def get(self) -> Any:
        """The value, or `UNDEFINED`."""
        try:
            return self.owner[self._key] if isinstance(self.owner, MutableMapping | MutableSequence) else UNDEFINED
        except (LookupError, TypeError):
            return UNDEFINED

    def _assign(self, value: Any) -> None:
        self.owner[self._key] = value

    def _delete(self) -> None:
        del self.owner[self._key]


class Site(NamedTuple):
    """What one `if` or loop assigns. The sets of names are those of `flow.Usage`."""

    assigned: tuple[str, ...]
    live: tuple[str, ...]
    live_after_jump: tuple[str, ...]
    captured: tuple[str, ...]
    fields: tuple[Field, ...] = ()


def contents(cell: CellType) -> Any:
    """What a cell holds, or `UNDEFINED`."""
    try:
        return cell.cell_contents
    except ValueError:
        return UNDEFINED


def is_staged(value: Any) -> bool:
    """Whether a decision on `value` has to wait until the graph runs."""
    return type(value) is not bool and local.context.tracer is not None and is_tensor_like(value)


def is_data(leaf: Any) -> bool:
    """Whether a graph can carry `leaf`, as a tensor."""
    if isinstance(leaf, CompositeTensor):
        return False
    return is_tensor_like(leaf) or isinstance(leaf, int | float | complex | str | bytes | np.ndarray | np.generic)


def filler(type: TensorType) -> Tensor:
    """A tensor of this type, for a path on which nothing reads it."""
    if type.element is not None:
        shape = lists.as_element_shape(type.element.dims)
        return lists.tensor_list_reserve(shape, type.length or 0, element_dtype=type.element.dtype)
    zero = convert(b"" if type.dtype is dtypes.string else np.zeros((), type.dtype.numpy))
    return filling.fill(tuple(size or 0 for size in type.dims), zero) if type.dims else zero
