"""Applying an op to a batch of operands at once: what batching rules are given, and the rules that families share.

A rule takes the kernel's parameters, with `Lanes` of known rank for each tensor. A static operand is a Python value or
a tensor, and the same in every lane. The rule returns tensors whose first axis is the lanes, or `Lanes`; or else
`NotImplemented`, to leave the node to a loop.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.late import late
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.statics import Size, as_int32, as_tuple, joined


class Lanes(NamedTuple):
    """A value in each of `size` lanes: a row of `tensor` if it is `mapped`, and otherwise all of it."""

    tensor: Tensor
    mapped: bool
    size: Size

    @property
    def rank(self) -> int:
        """The rank of one lane's value."""
        return len(self.tensor.dims or ()) - self.mapped

    @property
    def type(self) -> TensorType:
        """The type of one lane's value, which is not a mapped list."""
        type = self.tensor.type
        return type._replace(dims=type.dims[1:]) if self.mapped and type.dims else type

    @property
    def shape(self) -> tuple[Size, ...]:
        """The shape of one lane's value."""
        return sizes_of(self.tensor)[self.mapped :]

    def stacked(self) -> Tensor:
        """The tensor with a row for each lane."""
        if self.mapped:
            return self.tensor
        shape = late.shape(self.tensor) if self.tensor.dims is None else self.shape
        return late.broadcast_to(self.tensor, joined([self.size], shape))

    def aligned(self, rank: int) -> Tensor:
        """The tensor, in a shape that broadcasts against lanes of values of this rank."""
        if not self.mapped or self.rank >= rank:
            return self.tensor
        return late.reshape(self.tensor, (self.size, *(1,) * (rank - self.rank), *self.shape))

    def merged(self, axis: int = 0) -> Tensor:
        """The lanes' values end to end along one of their own axes."""
        shape = self.shape
        return late.reshape(
            moved(self.stacked(), 0, axis), (*shape[:axis], self.size * shape[axis], *shape[axis + 1 :])
        )

    def shared(self, tensor: Tensor) -> Lanes:
        """As many lanes, which all have the value `tensor`."""
        return Lanes(tensor, False, self.size)


def sizes_of(x: Tensor) -> tuple[Size, ...]:
    """The length of each axis of a tensor of known rank."""
    return tuple(late.shape(x)[axis] if dim is None else dim for axis, dim in enumerate(x.dims or ()))


def moved(x: Tensor, source: int, destination: int) -> Tensor:
    """`x` with one axis in another place."""
    order = [axis for axis in range(len(x.dims or ())) if axis != source]
    return x if source == destination else late.transpose(x, (*order[:destination], source, *order[destination:]))


def unmerged(x: Tensor, size: Size, length: Size, axis: int = 0) -> Tensor:
    """Undo `Lanes.merged`, where each lane has `length` along the axis."""
    shape = sizes_of(x)
    return moved(late.reshape(x, (*shape[:axis], size, length, *shape[axis + 1 :])), axis, 0)


def shifted(axis: Any) -> Any:
    """An axis, or several, once the lanes are in front."""
    if isinstance(axis, Tensor):
        return axis + late.cast(axis >= 0, DstT=axis.dtype)
    return tuple(map(shifted, axis)) if isinstance(axis, tuple) else axis + (axis >= 0)


def prefixed(first: Size, vector: Any) -> Any:
    """A static operand that has an item for each axis, with `first` for the axis of the lanes."""
    return joined([first], late.reshape(vector, [-1]) if isinstance(vector, Tensor) else as_tuple(vector))


def length_of(vector: Any) -> int | None:
    """How many items a static operand has, if that is known."""
    return shapes.size_of(vector.dims) if isinstance(vector, Tensor) else len(as_tuple(vector))


def with_lane_numbers(indices: Lanes) -> Tensor:
    """Coordinates in each lane's value, as coordinates in the stacked tensor."""
    numbers = late.reshape(late.range_(0, indices.size, 1, Tidx=dtypes.int64), (indices.size, *(1,) * indices.rank))
    column = late.broadcast_to(numbers, (indices.size, *indices.shape[:-1], 1))
    return late.concat([column, late.cast(indices.stacked(), DstT=dtypes.int64)], -1)


def with_whole_first_axis(paddings: Any) -> Any:
    """Paddings that leave the lanes alone."""
    return late.concat([((0, 0),), as_int32(paddings)], 0) if isinstance(paddings, Tensor) else ((0, 0), *paddings)


def batch_broadcasting(op: Op) -> None:
    """Give its rule to an op whose operands broadcast against each other."""

    @op.batching
    def rule(*operands: Lanes, **attrs: Any) -> Any:
        rank = max(x.rank for x in operands)
        return _returned(op, op.results(*(x.aligned(rank) for x in operands), **attrs))


def batch_along(*ops: Op, axes: Sequence[str] = ()) -> None:
    """Give their rule to ops that treat leading axes alike. `axes` names the operands and attributes that are axes."""
    for op in ops:

        def convert(name: str, x: Any) -> Any:
            return shifted(x) if name in axes else x.stacked() if isinstance(x, Lanes) else x

        op.batching(_converting(op, convert))


def _converting(op: Op, convert: Callable[[str, Any], Any]) -> Callable[..., Any]:
    def rule(*operands: Any, **attrs: Any) -> Any:
        converted = [
            [convert(operand.name, item) for item in x] if operand.is_list else convert(operand.name, x)
            for operand, x in zip(op.signature.operands, operands, strict=True)
        ]
        return _returned(op, op.results(*converted, **{name: convert(name, x) for name, x in attrs.items()}))

    return rule


def batch_by_rows(*ops: Op) -> None:
    """Give their rule to ops whose tensors all have a first axis of independent examples."""
    for op in ops:
        op.batching(functools.partial(by_rows, op))


def by_rows(op: Op, *operands: Any, **attrs: Any) -> Tensor:
    """Apply `op` to the examples of all the lanes together."""
    first = next(x for x in operands if isinstance(x, Lanes))
    result = op(*(x.merged() if isinstance(x, Lanes) else x for x in operands), **attrs)
    return unmerged(result, first.size, first.shape[0])


def _returned(op: Op, results: Sequence[Tensor]) -> Any:
    return list(results) if op.signature.returns_list else results[0] if results else None
