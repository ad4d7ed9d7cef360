"""TensorFlow 1's ops on references and tensor arrays, in terms of those on resources and lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import get_static_value
from tensorbrook.ops import lists
from tensorbrook.saving.attr_values import dims_of
from tensorbrook.saving.op_defs import OpDef

VARIABLES = frozenset({"Variable", "VariableV2"})

_TABLES = (
    "HashTable InitializeTable InitializeTableFromTextFile LookupTableExport LookupTableFind LookupTableImport "
    "LookupTableInsert LookupTableSize MutableDenseHashTable MutableHashTable MutableHashTableOfTensors"
)
_SCATTERS = "Add Div Max Min Mul Sub Update NdAdd NdMax NdMin NdSub NdUpdate"

_SUCCESSORS = {
    **dict.fromkeys(VARIABLES, "VarHandleOp"),
    **{f"Assign{kind}": f"Assign{kind}VariableOp" for kind in ("", "Add", "Sub")},
    **{f"Scatter{kind}": f"ResourceScatter{kind}" for kind in _SCATTERS.split()},
    **{name: f"{name}V2" for name in _TABLES.split()},
    "IsVariableInitialized": "VarIsInitializedOp",
    "StridedSliceAssign": "ResourceStridedSliceAssign",
}


def successor(op: str) -> str:
    """The op that does with a resource what `op` does with a reference, or else `op`."""
    return f"Resource{op}" if op.startswith(("Apply", "SparseApply")) else _SUCCESSORS.get(op, op)


def modernised(node: Any, definition: OpDef) -> Any:
    """A node of the successor op. It lacks only attributes that name a dtype or ask for a lock."""
    attrs = {"dtype" if key == "T" and key not in definition.attrs else key: x for key, x in node.attr.items()}
    return type(node)(
        name=node.name, op=definition.name, attr={k: x for k, x in attrs.items() if k in definition.attrs}
    )


# An array's `flow` is the list itself. Its handle only says whether it may grow.


def _element_shape(node: Any, name: str = "element_shape") -> Any:
    return lists.as_element_shape(dims_of(node.attr[name].shape) if name in node.attr else None)


def _dtype(node: Any) -> dtypes.DType:
    return dtypes.as_dtype(node.attr["dtype"].type)


def _grows(handle: Tensor) -> bool:
    return bool(get_static_value(handle))


def _new(node: Any, size: Tensor) -> list[Tensor]:
    flow = lists.tensor_list_reserve(_element_shape(node), size, element_dtype=_dtype(node))
    return [convert("dynamic_size" in node.attr and node.attr["dynamic_size"].b), flow]


def _read(node: Any, handle: Tensor, index: Tensor, flow: Tensor) -> list[Tensor]:
    return [lists.tensor_list_get_item(flow, index, -1, element_dtype=_dtype(node))]


def _write(node: Any, handle: Tensor, index: Tensor, value: Tensor, flow: Tensor) -> list[Tensor]:
    return [lists.tensor_list_set_item(flow, index, value, resize_if_index_out_of_bounds=_grows(handle))]


def _gather(node: Any, handle: Tensor, indices: Tensor, flow: Tensor) -> list[Tensor]:
    return [lists.tensor_list_gather(flow, indices, _element_shape(node), element_dtype=_dtype(node))]


def _scatter(node: Any, handle: Tensor, indices: Tensor, value: Tensor, flow: Tensor) -> list[Tensor]:
    return [lists.tensor_list_scatter(flow, value, indices, grows=_grows(handle))]


def _concat(node: Any, handle: Tensor, flow: Tensor) -> list[Tensor]:
    return list(lists.tensor_list_concat.results(flow, -1, np.zeros(0, np.int64), element_dtype=_dtype(node)))


TENSOR_ARRAYS: dict[str, Callable[..., list[Tensor]]] = {
    "TensorArrayV3": _new,
    "TensorArrayReadV3": _read,
    "TensorArrayWriteV3": _write,
    "TensorArrayGatherV3": _gather,
    "TensorArrayScatterV3": _scatter,
    "TensorArrayConcatV3": _concat,
    "TensorArraySplitV3": lambda node, handle, value, lengths, flow: [lists.tensor_list_split(value, -1, lengths)],
    "TensorArraySizeV3": lambda node, handle, flow: [lists.tensor_list_length(flow)],
    "TensorArrayCloseV3": lambda node, handle: [],
}
