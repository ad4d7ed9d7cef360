"""The ops of graphs that users build by hand: optional inputs, groups, and variables that are found by name."""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, Handle, Mask, op
from tensorbrook.core.shapes import Dims, TensorType
from tensorbrook.core.storage import LateStorage, Storage, has_value
from tensorbrook.core.tensor import Tensor
from tensorbrook.prim import Value


@op("NoOp")
def no_op() -> None:
    """Nothing. Its control inputs are its purpose."""


@no_op.shape_rule
def no_op_shape() -> None:
    return None


@no_op.lowering
def lower_no_op() -> None:
    return None


@op("IdentityN")
def identity_n(input: list[AnyArray]) -> list[AnyArray]:
    """The inputs, as the results of one node."""
    return input


identity_n.shape_rule(identity_n.kernel)
identity_n.lowering(identity_n.kernel)


@identity_n.gradient
def identity_n_gradient(dy: list[Tensor | None]) -> list[Tensor | None]:
    return dy


@op("PlaceholderWithDefault")
def placeholder_with_default(input: Array, *, shape: Dims) -> Array:
    """`input`, unless a session is fed another value of `shape`."""
    return input


@placeholder_with_default.shape_rule
def placeholder_with_default_shape(input: TensorType, *, shape: Dims) -> TensorType:
    shapes.merge(input.dims, shape, "the shapes of the default and the placeholder")
    return TensorType(input.dtype, shape)


@placeholder_with_default.value_rule
def placeholder_with_default_value(input: TensorType, *, shape: Dims) -> None:
    """Unknown, even if the default is a constant."""


@placeholder_with_default.gradient
def placeholder_with_default_gradient(dy: Tensor) -> Tensor:
    return dy


placeholder_with_default.linear_in("input")


@placeholder_with_default.lowering
def lower_placeholder_with_default(input: Value, *, shape: Dims) -> Value:
    return input


class NamedVariables:
    """The variables that `VarHandleOp` finds by name: those of one session, or of the process."""

    def __init__(self) -> None:
        self._storages: dict[tuple[str, str], Storage] = {}

    def find(self, container: str, name: str, element: TensorType) -> Storage:
        """The variable of this name. If it is new, it has no value."""
        found = self._storages.setdefault((container or "localhost", name), LateStorage(element, name))
        if found.type.element != element:
            raise OperandError(f"the variable {name} holds {found.type.element}, not {element}")
        return found


_of_process = NamedVariables()


@op("VarHandleOp", effect=Effect.READS)
def var_handle(*, dtype: DType, shape: Dims, container: str = "", shared_name: str = "") -> AnyArray:
    """The handle of the variable called `shared_name`, or of a new one if that is empty."""
    element = TensorType(dtype, shape)
    return _of_process.find(container, shared_name, element) if shared_name else LateStorage(element, "without a name")


@var_handle.shape_rule
def var_handle_shape(*, dtype: DType, shape: Dims, container: str, shared_name: str) -> TensorType:
    return TensorType(dtypes.resource, (), TensorType(dtype, shape))


@op("VarIsInitializedOp", effect=Effect.READS)
def var_is_initialized(resource: Handle) -> Mask:
    """Whether the variable has been given a value."""
    return np.array(has_value(resource))


@var_is_initialized.shape_rule
def var_is_initialized_shape(resource: TensorType) -> TensorType:
    return TensorType(dtypes.bool_, ())
