"""Lower a specialised graph to loop primitives, or find out which of its nodes must stay on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.compiler.loops import LoopProgram, in_order
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import as_tuples
from tensorbrook.core.dtypes import DType
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.sources import const
from tensorbrook.prim.arithmetic import collecting_checks
from tensorbrook.prim.movement import without_reshape
from tensorbrook.prim.values import Cell, Constant, Input, Value


class NotLowered(Exception):
    """Some nodes have no primitive form; `reasons` says why for each."""

    def __init__(self, reasons: dict[Node, str]) -> None:
        self.reasons = reasons


def lower(graph: Graph, supported: frozenset[DType]) -> LoopProgram:
    """The whole graph as primitives, for a device that has the `supported` dtypes. Raises `NotLowered`."""
    with collecting_checks() as checks, np.errstate(all="ignore"):
        return _Lowering(graph, supported).run(checks)


class _Lowering:
    def __init__(self, graph: Graph, supported: frozenset[DType]) -> None:
        self.graph, self.supported = graph, supported
        self.values: dict[int, Any] = {}
        self.variables: list[tuple[Input, Cell]] = []
        self.origins: dict[Value, Node] = {}
        for index, x in enumerate(graph.inputs):
            self.stand_in(x, index)

    def run(self, checks: list[Value]) -> LoopProgram:
        reasons = {}
        for node in self.graph.nodes:
            if node.op is const:
                continue
            reason = self.obstacle(node) or self.lower_node(node)
            if reason:
                reasons[node] = reason
                for x in node.outputs:  # carry on, to find every such node in one pass
                    self.stand_in(x, -1)
        if reasons or any(x.type.element or self.unsupported(x.type) for x in self.graph.outputs):
            raise NotLowered(reasons)
        updates = tuple((old, without_reshape(cell.value)) for old, cell in self.variables if cell.value is not old)
        outputs = tuple(without_reshape(self.value_of(x)) for x in self.graph.outputs)
        return LoopProgram(outputs, updates, tuple(checks), self.origins)

    def stand_in(self, x: SymbolicTensor, index: int) -> None:
        held = x.type.element or x.type
        if not self.unsupported(x.type) and shapes.is_known(held.dims):
            value = Input(held.dtype, held.dims, (), index)
            self.values[id(x)] = Cell(value) if x.type.element else value
            if x.type.element:
                self.variables.append((value, self.values[id(x)]))

    def unsupported(self, type: TensorType) -> str | None:
        held = type.element if type.dtype is dtypes.resource and type.element else type
        if held.dtype not in self.supported:
            return f"it works on {held.dtype.name}"
        return None if shapes.is_known(held.dims) else "a shape depends on data"

    def obstacle(self, node: Node) -> str | None:
        if node.op.lower is None:
            return "it has no lowering"
        for operand, x in zip(node.op.signature.of_inputs(len(node.inputs)), node.inputs, strict=True):
            if operand.is_static and x.constant is None:
                return f"its `{operand.name}` depends on data"
        return next(filter(None, (self.unsupported(x.type) for x in (*node.inputs, *node.outputs))), None)

    def lower_node(self, node: Node) -> str | None:
        op = node.op
        assert op.lower is not None
        operands = zip(op.signature.of_inputs(len(node.inputs)), node.inputs, strict=True)
        arguments = [as_tuples(x.known) if operand.is_static else self.value_of(x) for operand, x in operands]  # type: ignore[arg-type]
        if op.widens:
            arguments = [prim.cast(x, dtypes.float32) if _is_half(x) else x for x in arguments]
        returned = op.lower(*op.signature.group(arguments), **node.attrs)
        if returned is NotImplemented:
            return "its lowering does not cover these operands"
        results: Sequence[Value] = op.signature.as_results(returned)
        for x, result in zip(node.outputs, results, strict=True):
            if op.widens and x.dtype in dtypes.HALVES:
                result = prim.cast(result, x.dtype)
            if (result.dtype, result.shape) != (x.dtype, x.dims):
                raise TypeError(
                    f"The lowering of {op.name} gave {TensorType(result.dtype, result.shape)}, not {x.type}"
                )
            self.values[id(x)] = result
        made = [*(self.values[id(x)] for x in node.outputs), *(x.value for x in arguments if isinstance(x, Cell))]
        self.origins.update(dict.fromkeys(in_order(made, self.origins), node))
        return None

    def value_of(self, x: SymbolicTensor) -> Any:
        if id(x) not in self.values:
            assert x.known is not None
            self.values[id(x)] = _constant(x.known, x.dtype)
        return self.values[id(x)]


def _is_half(x: Any) -> bool:
    return isinstance(x, Value) and x.dtype in dtypes.HALVES


def _constant(array: NDArray, dtype: DType) -> Value:
    flat = np.ascontiguousarray(array).reshape(-1)
    bits = flat.view(f"u{flat.itemsize}")
    if (bits == bits[:1]).all():
        return prim.full(array.shape, flat[0] if flat.size else 0, dtype)
    return Constant(dtype, array.shape, (), flat)
