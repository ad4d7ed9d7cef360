"""`TypeSpec` and `TensorSpec`: what is known about a value before it is computed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tensorbrook.core import nest
from tensorbrook.core.composite import ComponentSpec, CompositeTensor
from tensorbrook.core.dtypes import DType, as_dtype, float32
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape


class TypeSpec(ComponentSpec):
    """Describes a set of values, such as all float32 matrices with three columns.

    A subclass lists its constructor's arguments in `_serialize`; comparing, hashing and relaxing follow from that.
    """

    __slots__ = ()

    @abstractmethod
    def _serialize(self) -> Any:
        """Return a structure of the shapes, dtypes, specs and plain values that make up this spec."""

    @classmethod
    def _deserialize(cls, serialization: Any) -> Self:
        return cls(*serialization)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value fits both this spec and the given spec, or the given value's spec."""
        return self._relates(spec_of(spec_or_value), lambda a, b: a.is_compatible_with(b))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every value that fits this spec fits `other`."""
        return self._relates(other, lambda a, b: a.is_subtype_of(b))

    def most_specific_common_supertype(self, others: Sequence[Any]) -> Self | None:
        """Return the tightest spec of which this and all `others` are subtypes, or `None` if there is none."""
        common = self
        for other in others:
            pairs = common._paired_with(other)
            if pairs is None:
                return None
            parts = []
            for mine, theirs in pairs:
                if _is_partial(mine):
                    mine = mine.most_specific_common_supertype([theirs])
                    if mine is None:
                        return None
                elif _key(mine) != _key(theirs):
                    return None
                parts.append(mine)
            common = self._deserialize(nest.pack_sequence_as(self._serialize(), parts))
        return common

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """Like `most_specific_common_supertype`, for one other spec, but raise ValueError if there is none."""
        common = self.most_specific_common_supertype([other])
        if common is None:
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        return common

    def _paired_with(self, other: Any) -> Iterable[tuple[Any, Any]] | None:
        """Pair up the parts of two specs, or return `None` if they differ in class or layout."""
        if type(other) is not type(self):
            return None
        mine, theirs = self._serialize(), other._serialize()
        try:
            nest.assert_same_structure(mine, theirs)
        except (TypeError, ValueError):
            return None
        return zip(nest.flatten(mine), nest.flatten(theirs), strict=True)

    def _relates(self, other: Any, related: Callable[[Any, Any], bool]) -> bool:
        """Whether each shape and inner spec is `related` to its counterpart, and all the other parts are equal."""
        pairs = self._paired_with(other)
        return pairs is not None and all(related(a, b) if _is_partial(a) else _key(a) == _key(b) for a, b in pairs)

    def _with_shape(self, shape: TensorShape) -> Self:
        """This spec with another shape, if it starts with one, as those of ragged and sparse tensors do."""
        first, *rest = self._serialize()
        if not isinstance(first, TensorShape):
            raise TypeError(f"A shape cannot stand for {self}. Give a TypeSpec.")
        return self._deserialize((shape, *rest))

    def _without_tensor_names(self) -> Self:
        def unnamed(part: Any) -> Any:
            return part._without_tensor_names() if isinstance(part, TypeSpec) else part

        return self._deserialize(nest.map_structure(unnamed, self._serialize()))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _key(self._serialize()) == _key(other._serialize())

    def __hash__(self) -> int:
        return hash(_key(self._serialize()))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._deserialize, (self._serialize(),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


def _is_partial(part: Any) -> bool:
    """Whether this part of a spec can be more or less specific than another."""
    return isinstance(part, TensorShape | TypeSpec)


def _key(part: Any) -> Hashable:
    """Make a part of a spec hashable, and equal only to its own kind: a bare shape or dtype also equals a number."""
    if isinstance(part, TensorShape):
        return TensorShape, part.as_dims
    if isinstance(part, DType):
        return DType, part.name
    if isinstance(part, np.ndarray):
        return np.ndarray, part.shape, tuple(part.ravel().tolist())
    if isinstance(part, Mapping):
        return Mapping, tuple((name, _key(part[name])) for name in sorted(part))
    if isinstance(part, tuple | list):
        return isinstance(part, tuple), tuple(map(_key, part))
    return None, part


class TensorSpec(TypeSpec):
    """Describes the tensors of one dtype whose shapes fit `shape`, for example in an `input_signature`."""

    __slots__ = ("_dtype", "_name", "_shape")

    _is_composite = False

    def __init__(self, shape: Any, dtype: Any = float32, name: str | None = None) -> None:
        self._shape = TensorShape(shape)
        self._dtype = as_dtype(dtype)
        self._name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> Self:
        """Return a copy of `spec`, renamed if a name is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> Self:
        """Return the spec with the shape and dtype of `tensor`."""
        if not isinstance(tensor, Tensor):
            raise ValueError(f"`tensor` should be a tf.Tensor, but got type {type(tensor)}.")
        return cls(tensor.shape, tensor.dtype, name)

    @property
    def shape(self) -> TensorShape:
        """The shape, which may be partly unknown."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def name(self) -> str | None:
        """The name, if one was given."""
        return self._name

    @property
    def value_type(self) -> type:
        """`tf.Tensor`."""
        return Tensor

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether the given tensor or spec has this dtype and a compatible shape. Names don't count."""
        return (
            isinstance(spec_or_tensor, TensorSpec | Tensor)
            and self._dtype == spec_or_tensor.dtype
            and self._shape.is_compatible_with(spec_or_tensor.shape)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor that fits this spec fits `other`, and `other` keeps this spec's name, if it has one."""
        return (
            isinstance(other, TensorSpec)
            and (not self._name or self._name == other._name)
            and self._dtype == other._dtype
            and self._shape.is_subtype_of(other._shape)
        )

    def _serialize(self) -> tuple[TensorShape, DType, str | None]:
        return self._shape, self._dtype, self._name

    @property
    def _component_specs(self) -> Self:
        return self

    def _to_components(self, value: Any) -> Any:
        return value

    def _from_components(self, components: Any) -> Any:
        return components

    def _without_tensor_names(self) -> Self:
        return type(self)(self._shape, self._dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self._shape}, dtype={self._dtype!r}, name={self._name!r})"


def spec_of(value: Any) -> Any:
    """Return the spec of a tensor or a composite tensor, and any other value, such as a spec, as it is."""
    if isinstance(value, Tensor):
        return TensorSpec.from_tensor(value)
    return value._type_spec if isinstance(value, CompositeTensor) else value
