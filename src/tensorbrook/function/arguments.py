"""Sorting a call's arguments into the tensors that a trace takes, and the rest, which decide which trace it is."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.variables import Variable

_PLAIN = (bool, int, str, bytes, type(None), range)


class Arguments:
    """A call's arguments by parameter name.

    `leaves` are its tensors, variables and specs, and `structures` holds all else about each argument. Two calls can
    share a trace if their structures are equal and the trace's types cover their `types`.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self.leaves: list[Any] = []
        self.names: list[str] = []  # the parameter that each leaf came from
        self._variables: dict[int, int] = {}
        structures = []
        for name, value in values.items():
            structures.append(self._structure(value))
            self.names += [name] * (len(self.leaves) - len(self.names))
        self.structures: tuple[Hashable, ...] = tuple(structures)
        self.types = tuple(map(_type_of, self.leaves))

    def tensors(self) -> list[Tensor]:
        """The inputs for the trace."""
        if any(isinstance(leaf, TensorSpec) for leaf in self.leaves):
            raise TypeError("A function cannot be called on a TensorSpec. Pass it to get_concrete_function instead.")
        return [leaf.handle if isinstance(leaf, Variable) else leaf for leaf in self.leaves]

    def with_leaves(self, leaves: list[Any]) -> dict[str, Any]:
        """The arguments, with other values in place of `self.leaves`."""
        rest, twins = iter(leaves), dict[int, Any]()
        return {name: _rebuilt(value, rest, twins) for name, value in self.values.items()}

    def _structure(self, value: Any) -> Hashable:
        if isinstance(value, Tensor | TensorSpec | np.ndarray | np.generic):
            self.leaves.append(value if isinstance(value, Tensor | TensorSpec) else convert(value))
            return Tensor
        if isinstance(value, Variable):
            if id(value) not in self._variables:
                self._variables[id(value)] = len(self._variables)
                self.leaves.append(value)
            return Variable, self._variables[id(value)], value.trainable
        if isinstance(value, float | complex):
            return type(value), repr(value)  # so that a NaN equals itself, and -0.0 is not 0.0
        if isinstance(value, _PLAIN):
            return type(value), value
        if isinstance(value, CompositeTensor | TypeSpec):
            spec = value if isinstance(value, TypeSpec) else value._type_spec
            return spec, tuple(map(self._structure, nest.flatten(value, expand_composites=True)))
        if nest.is_nested(value):
            return type(value), tuple((key, self._structure(item)) for key, item in nest.children(value))
        return _PythonObject(value)


def _rebuilt(value: Any, leaves: Iterator[Any], twins: dict[int, Any]) -> Any:
    def replace(item: Any) -> Any:
        if isinstance(item, Variable):
            if id(item) not in twins:
                twins[id(item)] = next(leaves)
            return twins[id(item)]
        return next(leaves) if isinstance(item, Tensor | TensorSpec | np.ndarray | np.generic) else item

    return nest.map_structure(replace, value, expand_composites=True)


def _type_of(leaf: Any) -> TensorType:
    if isinstance(leaf, TensorSpec):
        return TensorType(leaf.dtype, leaf.shape.as_dims)
    result: TensorType = (leaf.handle if isinstance(leaf, Variable) else leaf).type
    return result


class _PythonObject:
    """Any other argument, compared by equality if it is hashable, and else by identity."""

    def __init__(self, value: Any) -> None:
        self._value = value
        try:
            self._hash = hash(value)
        except TypeError:
            self._hash = id(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _PythonObject) or self._hash != other._hash:
            return False
        mine, theirs = self._value, other._value
        return type(mine) is type(theirs) and (mine is theirs or (mine == theirs) is True)


def covers(general: tuple[TensorType, ...], specific: tuple[TensorType, ...]) -> bool:
    """Whether a trace for the `general` types serves every tensor of the `specific` ones."""
    return all(
        a.dtype is b.dtype and a.element == b.element and shapes.join(a.dims, b.dims) == a.dims
        for a, b in zip(general, specific, strict=True)
    )


def conformed(name: str, value: Any, specs: Any) -> Any:
    """`value`, with a tensor of the right dtype and shape wherever `specs` has a `TensorSpec`."""
    if isinstance(specs, TensorSpec) and specs.dtype is not dtypes.resource:
        try:
            tensor = value if isinstance(value, TensorSpec) else convert(value, specs.dtype)
        except (TypeError, ValueError) as error:
            raise TypeError(f"Argument `{name}` must match {specs}. {error}") from None
        if tensor.dtype is not specs.dtype or not specs.shape.is_compatible_with(tensor.shape):
            raise TypeError(f"Argument `{name}` must match {specs}, got shape {tensor.shape} of {tensor.dtype.name}")
        return tensor
    if not nest.is_nested(specs):
        return value
    wanted = nest.children(specs)
    given = nest.children(value) if nest.is_nested(value) else None
    if given is None or [key for key, _ in given] != [key for key, _ in wanted]:
        raise TypeError(f"Argument `{name}` must have the structure of {specs}, got {type(value).__name__} {value}")
    items = (conformed(name, item, spec) for (_, item), (_, spec) in zip(given, wanted, strict=True))
    return nest.with_children(specs, list(items))
