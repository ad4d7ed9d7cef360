"""Reading and assigning variables through their handles."""

from __future__ import annotations

from tensorbrook.core import dtypes, shapes, storage
from tensorbrook.core.errors import DTypeError
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.op import Array, Effect, Handle, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.prim import Cell, Value


def element_of(resource: TensorType) -> TensorType:
    """The type that a variable holds."""
    assert resource.element is not None
    return resource.element


@op("ReadVariableOp", effect=Effect.READS)
def read_variable(resource: Handle) -> Array:
    """A snapshot of the variable's value."""
    return resource.read()


read_variable.shape_rule(element_of)
read_variable.takes_slices = True


@read_variable.gradient
def read_variable_gradient(dy: Tensor | IndexedSlices) -> Tensor | IndexedSlices:
    return dy


@read_variable.lowering
def lower_read_variable(resource: Cell) -> Value:
    return resource.value


@op("AssignVariableOp", effect=Effect.WRITES)
def assign_variable(resource: Handle, value: Array) -> None:
    """Replace the variable's value."""
    resource.write(value)


@assign_variable.shape_rule
def assignment_shape(resource: TensorType, value: TensorType) -> None:
    element = element_of(resource)
    if value.dtype is not element.dtype:
        raise DTypeError(f"the variable has dtype {element.dtype.name}, got {value.dtype.name}")
    shapes.merge(element.dims, value.dims, "the shapes of the variable and the value")


@assign_variable.lowering
def lower_assign_variable(resource: Cell, value: Value) -> None:
    resource.value = value


@op("AssignAddVariableOp", dtypes.NUMBERS, effect=Effect.WRITES)
def assign_add_variable(resource: Handle, value: Array) -> None:
    """Add to the variable, atomically."""
    with storage.lock:
        resource.write(resource.array + value)
