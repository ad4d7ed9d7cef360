"""Optionals as variant tensors, which is how TensorFlow's graphs hold them."""

from __future__ import annotations

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, op
from tensorbrook.core.shapes import Dims, TensorType
from tensorbrook.core.tensor import Opaque, type_of

_TYPE = TensorType(dtypes.variant, ())
_VARIANTS = frozenset({dtypes.variant})


class Held(Opaque):
    """The payload of an optional: its arrays, or None."""

    type = _TYPE

    def __init__(self, components: list[AnyArray] | None) -> None:
        self.components = components


def _components(optional: Array) -> list[AnyArray] | None:
    if not isinstance(optional, Held):
        raise OperandError(f"the operand must be an optional, got {type_of(optional)}")
    return optional.components


@op("OptionalFromValue")
def optional_from_value(components: list[AnyArray]) -> AnyArray:
    """An optional that holds these tensors."""
    return Held(components)


@op("OptionalNone")
def optional_none() -> AnyArray:
    """An optional that holds nothing."""
    return Held(None)


@optional_from_value.shape_rule
@optional_none.shape_rule
def optional_shape(*components: list[TensorType]) -> TensorType:
    return _TYPE


@op("OptionalHasValue", _VARIANTS)
def optional_has_value(optional: Array) -> AnyArray:
    """Whether the optional holds tensors."""
    return _components(optional) is not None


@optional_has_value.shape_rule
def optional_has_value_shape(optional: TensorType) -> TensorType:
    return TensorType(dtypes.bool_, ())


@op("OptionalGetValue", _VARIANTS)
def optional_get_value(
    optional: Array, *, output_types: tuple[DType, ...], output_shapes: tuple[Dims, ...]
) -> list[AnyArray]:
    """The tensors that the optional holds, which must have these types."""
    components = _components(optional)
    if components is None:
        raise OperandError("the given optional does not have a value")
    found = list(map(type_of, components))
    if tuple(x.dtype for x in found) != output_types or not all(
        map(shapes.compatible, (x.dims for x in found), output_shapes)
    ):
        raise OperandError(f"the optional holds {', '.join(map(str, found))}, which is not what was asked for")
    return components


@optional_get_value.shape_rule
def optional_get_value_shape(
    optional: TensorType, *, output_types: tuple[DType, ...], output_shapes: tuple[Dims, ...]
) -> list[TensorType]:
    if len(output_types) != len(output_shapes):
        raise OperandError(f"there are {len(output_types)} output_types, but {len(output_shapes)} output_shapes")
    return list(map(TensorType, output_types, output_shapes))
