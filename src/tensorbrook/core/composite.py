"""The protocol of values that are made of tensors, and of the specs that describe them.

A value's `_type_spec` holds all that is static about it, takes it apart with `_to_components(value)`, and rebuilds it
with `_from_components(components)`. The names are TensorFlow's, because users' own composite types spell them so.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any


class CompositeTensor(ABC):
    """A value, such as `IndexedSlices`, that `tf.nest` can expand into a structure of tensors."""

    __slots__ = ()

    @property
    @abstractmethod
    def _type_spec(self) -> Any:
        """The `TypeSpec` that describes this value."""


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
