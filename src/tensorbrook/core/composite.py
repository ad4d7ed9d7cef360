"""The protocol of values that are made of tensors, and of the specs that describe them.

A value's `_type_spec` holds all that is static about it, takes it apart with `_to_components(value)`, and rebuilds it
with `_from_components(components)`. The names are TensorFlow's, because users' own composite types spell them so.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self


class CompositeTensor(ABC):
    """A value, such as `IndexedSlices`, that `tf.nest` can expand into a structure of tensors."""

    __slots__ = ()

    @property
    @abstractmethod
    def _type_spec(self) -> Any:
        """The `TypeSpec` that describes this value."""

    def _in_loop(self, invariant: Any) -> Self:
        """This value with only the static facts that hold at every step, given its shape invariant or None."""
        return self

    def _like(self, other: Self) -> Self:
        """This value with components that can also carry `other`, which another branch or step gives in its place."""
        return self


class ComponentSpec(ABC):
    """The part of `TypeSpec` that `tf.nest` relies on."""

    __slots__ = ()

    _is_composite = True
    """False for the spec of a plain tensor, which is its own only component and so is never expanded."""

    @property
    @abstractmethod
    def value_type(self) -> type:
        """The Python class of the values that this spec describes."""

    @property
    @abstractmethod
    def _component_specs(self) -> Any:
        """A structure of specs, laid out like the result of `_to_components`."""

    @abstractmethod
    def _to_components(self, value: Any) -> Any:
        """Return a structure of the tensors and composite tensors that `value` is made of."""

    @abstractmethod
    def _from_components(self, components: Any) -> Any:
        """Rebuild a value from its components."""

    @property
    def _layout(self) -> Any:
        """What a trace depends on besides the components' types. The less that is, the more calls can share one."""
        return self

    def _rebuilds(self, other: Any) -> bool:
        """Whether `_from_components` is right for a value of the spec `other`, once its components are seen to fit."""
        return True


class RowSpec(ComponentSpec):
    """The spec of a value that can be one row of another, and so go in and out of `tf.map_fn`.

    A row is taken apart into pieces: tensors that are joined along their first axis, rather than stacked.
    """

    __slots__ = ()

    @abstractmethod
    def _unbatch(self) -> RowSpec:
        """The spec of a row of this spec's values."""

    @property
    @abstractmethod
    def _piece_specs(self) -> list[Any]:
        """The `TensorSpec` of each piece. The first piece has length 1."""

    @abstractmethod
    def _to_pieces(self, row: Any) -> list[Any]:
        """Take one row apart."""

    @abstractmethod
    def _from_pieces(self, pieces: list[Any]) -> Any:
        """Put one row together."""

    @abstractmethod
    def _cut_rows(self, rows: Any) -> list[tuple[Any, Any]]:
        """The joined pieces of all the rows, each with the length that every row has of it."""

    @abstractmethod
    def _join_rows(self, pieces: list[Any]) -> Any:
        """The value that has all the rows, from their joined pieces."""
