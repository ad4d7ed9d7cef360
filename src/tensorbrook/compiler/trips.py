"""How many steps a loop takes, from its counters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorbrook.control import counters, ops
from tensorbrook.control.counters import as_offset, integer
from tensorbrook.core.graph import Graph, SymbolicTensor
from tensorbrook.ops import lists
from tensorbrook.ops.comparison import greater, greater_equal, less, less_equal
from tensorbrook.ops.gathering import gather
from tensorbrook.ops.joining import pack
from tensorbrook.ops.logic import logical_and
from tensorbrook.ops.slicing import strided_slice

# For each comparison, the position of the operand that is smaller while it holds, and whether they may be equal.
_ORDERS = {less: (0, False), less_equal: (0, True), greater: (1, False), greater_equal: (1, True)}


class Progression(NamedTuple):
    """An integer that is `first + stride * n` at step n. `first` is None if it depends on data."""

    first: int | None
    stride: int


class Trips:
    """A loop takes at most `most` steps, if that is not None; and just that many if it is `exact`."""

    def __init__(self, cond: Graph, body: Graph, initial: Sequence[SymbolicTensor]) -> None:
        self.counters = {at: Progression(integer(initial[at]), by) for at, by in counters.strides(body).items()}
        self._of = {id(graph.inputs[at]): each for at, each in self.counters.items() for graph in (cond, body)}
        limits = list(self._limits(cond.outputs[0]))
        self.exact = None not in limits
        bounds = limits if self.exact else [*limits, *self._rows_read(body)]
        self.most = min((bound for bound in bounds if bound is not None), default=None)

    def progression(self, x: SymbolicTensor) -> Progression | None:
        """What a tensor of the condition or the body is at each step, if it is a counter plus a constant."""
        base, by = as_offset(x)
        found = self._of.get(id(base))
        return found and Progression(None if found.first is None else found.first + by, found.stride)

    def _limits(self, holds: SymbolicTensor) -> Iterator[int | None]:
        """For each thing that must hold, the steps for which it does; or None if that cannot be told."""
        node = holds.node
        if node.op is logical_and:
            for x in node.inputs:
                if x.constant is None or not x.constant:
                    yield from self._limits(x)
        elif node.op in (ops.if_, ops.stateless_if):  # Python's `and`
            otherwise = node.attrs["else_branch"].outputs[holds.index].constant
            yield from () if otherwise is None or otherwise else self._limits(node.inputs[0])
            yield None
        elif node.op in _ORDERS:
            smaller, or_equal = _ORDERS[node.op]
            low, high = (self._moving(node.inputs[at]) for at in (smaller, 1 - smaller))
            if low.first is None or high.first is None or low.stride <= high.stride:
                yield None
            else:
                yield max(0, -((low.first - high.first - or_equal) // (low.stride - high.stride)))
        else:
            yield None

    def _moving(self, x: SymbolicTensor) -> Progression:
        return self.progression(x) or Progression(integer(x), 0)

    def _rows_read(self, body: Graph) -> Iterator[int | None]:
        """A loop that takes a new row of something at every step fails before it has taken more than there are."""
        for node in body.nodes:
            if node.op in (lists.tensor_list_get_item, lists.tensor_list_set_item):
                if self.progression(node.inputs[1]) and not node.attrs.get("resize_if_index_out_of_bounds"):
                    yield node.inputs[0].type.length
            elif node.op is gather and integer(node.inputs[2]) == 0 and self.progression(node.inputs[1]):
                yield (node.inputs[0].dims or (None,))[0]
            elif node.op is strided_slice and node.inputs[1].node.op is pack:
                is_row = (
                    node.attrs["shrink_axis_mask"] & ~node.attrs["ellipsis_mask"] & ~node.attrs["new_axis_mask"] & 1
                )
                index = self._moving(node.inputs[1].node.inputs[0])
                if is_row and index.first is not None and index.first >= 0 and index.stride > 0:
                    yield (node.inputs[0].dims or (None,))[0]
