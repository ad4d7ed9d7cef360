"""Specialise a graph to its arguments' shapes, and fold what then becomes constant."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tensorbrook.compiler.growing_lists import run_with_room
from tensorbrook.compiler.loop_rewrites import Loop
from tensorbrook.compiler.prune import prune
from tensorbrook.compiler.windows import as_windows
from tensorbrook.control import build, ops
from tensorbrook.control.counters import integer
from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.op import Effect, Op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.ops import lists
from tensorbrook.ops.slicing import strided_slice
from tensorbrook.trace.builder import GraphBuilder
from tensorbrook.trace.known_values import fold
from tensorbrook.trace.replay import replay

_LARGEST_FOLD = 1 << 16  # elements; beyond this, computing a value is cheaper than keeping it


class _Folder(GraphBuilder):
    def __init__(self, name: str, parent: GraphBuilder | None, guess: int | None) -> None:
        super().__init__(name, parent)
        self._guess = guess
        self._is_rebuilding = False  # a loop or a branch, whose subgraphs are then specialised already

    def child(self, name: str) -> GraphBuilder:
        return _Folder(name, self, self._guess)

    def add(self, op: Op, inputs: list[Any], attrs: Mapping[str, Any], name: str | None) -> Sequence[SymbolicTensor]:
        if op in ops.CONTROL and not self._is_rebuilding:
            tensors = list(map(self.capture, inputs))
            if op in ops.BRANCHES and (taken := _taken(tensors[0], ops.branches_of(attrs))) is not None:
                return list(map(self.capture, replay(taken, tensors[1:])))
            # Code that these shapes do not suit may never run. It stays as it was traced, to fail if it does.
            with contextlib.suppress(ValueError, TypeError), self._rebuilding():
                results = _loop(tensors, attrs, self._guess) if op in ops.LOOPS else _branches(tensors, attrs)
                return list(map(self.capture, results))
        elif op is strided_slice and self._guess and self.parent and any(isinstance(x, Tensor) for x in inputs[1:3]):
            if (found := as_windows([self.capture(convert(x)) for x in inputs], attrs)) is not None:
                return [self.capture(found)]
        elif op is lists.tensor_list_set_item and attrs["resize_if_index_out_of_bounds"]:
            index, length = integer(self.capture(inputs[1])), inputs[0].type.length
            if index is not None and length is not None:
                inputs = [lists.tensor_list_resize(inputs[0], max(length, index + 1)), *inputs[1:]]
                attrs = {**attrs, "resize_if_index_out_of_bounds": False}
        return super().add(op, inputs, attrs, name)

    @contextlib.contextmanager
    def _rebuilding(self) -> Iterator[None]:
        self._is_rebuilding = True
        try:
            yield
        finally:
            self._is_rebuilding = False

    def append(self, node: Node) -> Sequence[SymbolicTensor]:
        arrays = [x.constant for x in node.outputs]
        if any(array is None for array in arrays) and all(map(_is_worth_folding, node.outputs)):
            arrays = [*(fold(node.op, node.inputs, node.attrs) or arrays)]
        if node.op.effect is Effect.NONE and all(array is not None for array in arrays):
            return [self.constant(wrap(array)) for array in arrays]
        return super().append(node)


def _is_worth_folding(x: SymbolicTensor) -> bool:
    size = shapes.size_of(x.dims)
    return size is not None and size <= _LARGEST_FOLD and x.dtype.is_numpy_compatible


def _taken(selector: SymbolicTensor, branches: Sequence[Graph]) -> Graph | None:
    if selector.constant is None:
        return None
    at = int(not selector.constant if selector.dtype is dtypes.bool_ else selector.constant)
    return branches[at if 0 <= at < len(branches) else -1]


def _with_captured(graph: Graph, captured: Sequence[Tensor], arguments: list[Tensor]) -> list[Tensor]:
    return replay(graph, [*arguments, *captured])


def _loop(inputs: Sequence[Tensor], attrs: Mapping[str, Any], guess: int | None) -> list[Tensor]:
    count = len(attrs["body"].outputs)
    cond, body = (functools.partial(_with_captured, attrs[part], inputs[count:]) for part in ("cond", "body"))
    return run_with_room(Loop.traced(cond, body, inputs[:count], attrs["body"].name), guess)


def _branches(inputs: Sequence[Tensor], attrs: Mapping[str, Any]) -> list[Tensor]:
    closures = [build.trace(x.name, functools.partial(_with_captured, x, inputs[1:])) for x in ops.branches_of(attrs)]
    types = ops.result_types([closure.graph for closure in closures])
    for y, type in (pair for closure in closures for pair in zip(closure.graph.outputs, types, strict=True)):
        if y.node.op is ops.fake_param:  # it must have the shape that native code will take it to have
            y.node.attrs, y._type = {"type": type}, type
    return build.branch(inputs[0], closures)


def specialize(graph: Graph, types: Sequence[TensorType], aliases: Sequence[int], guess: int | None = None) -> Graph:
    """`graph` for inputs of `types`. Input i is the same variable as input `aliases[i]`, which is often i itself.

    With a `guess`, a loop that appends to a list may fail if it takes more steps than that, and so may one that
    slices past the end of a tensor.
    """
    with _Folder(graph.name, None, guess).tracing() as builder:
        arguments = [builder.argument(type) for type in types]
        return prune(builder.finish(replay(graph, [arguments[first] for first in aliases])))
