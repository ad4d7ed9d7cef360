"""`tf.experimental.Optional`: a value that may be absent, which a graph can choose and carry."""

from __future__ import annotations

from typing import Any

from tensorbrook.control.structures import leaves, rebuilt
from tensorbrook.core import dtypes, nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec, TypeSpec, spec_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.autograph.state import filler
from tensorbrook.ops.checks import assert_
from tensorbrook.ops.optionals import optional_from_value, optional_get_value, optional_none


class Optional(CompositeTensor):
    """A nest of tensors, or nothing.

    It is a flag beside the tensors, with zeros standing in for absent ones, so it compiles and has gradients. One that
    starts with no spec has no telling what tensors to make room for, so it is boxed: one variant holds them all.
    """

    def __init__(
        self, has_value: Tensor, tensors: list[Tensor], element_spec: Any, *, is_boxed: bool = False, value: Any = None
    ) -> None:
        self._has_value, self._tensors, self._element_spec = has_value, tensors, element_spec
        self._is_boxed, self._value = is_boxed, value  # the nest of `tensors`, if its maker has that at hand

    @staticmethod
    def from_value(value: Any) -> Optional:
        """One that holds a tensor, a composite tensor or a nest of them. As in a dataset, a list is one tensor."""
        value = _normalized(value)
        return Optional(convert(True), [x for x in leaves(value) if x is not None], nest.map_structure(spec_of, value))

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        """One that holds nothing, in place of a value of this spec."""
        if element_spec is None:
            return Optional(convert(False), [optional_none()], None, is_boxed=True)
        return Optional(convert(False), list(map(filler, _types(element_spec))), element_spec)

    @property
    def element_spec(self) -> Any:
        """The spec of the value."""
        return self._element_spec

    def has_value(self, name: str | None = None) -> Tensor:
        """Whether there is a value, as a bool scalar."""
        return self._has_value

    def get_value(self, name: str | None = None) -> Any:
        """The value. If there is none, that is an InvalidArgumentError."""
        if self._value is not None:
            return self._value
        assert_.results(self._has_value, [], text=("The given optional does not have a value.",))
        if not self._is_boxed:
            return rebuilt(self._element_spec, self._tensors)
        types = _types(self._element_spec)
        attrs: dict[str, Any] = {
            "output_types": tuple(x.dtype for x in types),
            "output_shapes": tuple(x.dims for x in types),
        }
        return rebuilt(self._element_spec, optional_get_value.results(*self._tensors, **attrs))

    def _like(self, other: Optional) -> Optional:
        if self._is_boxed or not other._is_boxed:
            return self
        return Optional(self._has_value, [optional_from_value(self._tensors)], self._element_spec, is_boxed=True)

    @property
    def _type_spec(self) -> OptionalSpec:
        return (_BoxedSpec if self._is_boxed else OptionalSpec)(self._element_spec)


def _types(element_spec: Any) -> list[TensorType]:
    return [TensorType(x.dtype, x.shape.as_dims) for x in leaves(element_spec) if x is not None]


def _normalized(value: Any) -> Any:
    if value is None or isinstance(value, CompositeTensor):
        return value
    if isinstance(value, list) or not nest.is_nested(value):
        return convert(value)
    return nest.with_children(value, [_normalized(item) for _, item in nest.children(value)])


class OptionalSpec(TypeSpec):
    """The type of an `Optional`."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        """The spec of an `Optional`."""
        return OptionalSpec(value.element_spec)

    @property
    def value_type(self) -> type:
        """`Optional`."""
        return Optional

    def _serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return [TensorSpec((), dtypes.bool_), *(x for x in leaves(self._element_spec) if x is not None)]

    def _to_components(self, value: Optional) -> list[Tensor]:
        return [value._has_value, *value._tensors]

    def _from_components(self, components: Any) -> Optional:
        return Optional(components[0], list(components[1:]), self._element_spec)

    def _rebuilds(self, other: OptionalSpec) -> bool:
        pairs = zip(nest.flatten(self._element_spec), nest.flatten(other._element_spec), strict=True)
        return all(mine is None or mine._rebuilds(theirs) for mine, theirs in pairs)


class _BoxedSpec(OptionalSpec):
    @property
    def _component_specs(self) -> list[TensorSpec]:
        return [TensorSpec((), dtypes.bool_), TensorSpec((), dtypes.variant)]

    def _from_components(self, components: Any) -> Optional:
        return Optional(components[0], [components[1]], self._element_spec, is_boxed=True)

    def _rebuilds(self, other: OptionalSpec) -> bool:
        return True
