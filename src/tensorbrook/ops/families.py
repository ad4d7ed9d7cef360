"""Rules that whole families of ops share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook import prim
from tensorbrook.core import fast, shapes
from tensorbrook.core.dtypes import DType, float32, float64
from tensorbrook.core.errors import OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import REGISTRY, Op
from tensorbrook.core.shapes import Partial, Shape, TensorType
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import batch_along, batch_broadcasting

Definition = Callable[[Callable[..., Any]], Op]

_INT = frozenset({int})
_UNWIDENED = frozenset({float32, float64})


def elementwise(
    name: str,
    dtypes: frozenset[DType],
    *,
    result: Callable[[DType], DType] | None = None,
    primitive: str | None = None,
    widens: bool = True,
) -> Definition:
    """Define an op that works on each element alone, with broadcasting, and on half precision as float32.

    The result has the last operand's dtype, or what `result` makes of that. Gradient rules leave broadcasting alone.
    An op that is just one function of `prim.map_` names it as `primitive`, in place of a lowering.
    """

    def shape_rule(*operands: TensorType, **attrs: Any) -> TensorType:
        dtype = operands[-1].dtype
        dims = functools.reduce(shapes.broadcast, (x.dims for x in operands))
        return TensorType(result(dtype) if result else dtype, dims)

    def define(kernel: Callable[..., Any]) -> Op:
        op = Op(name, kernel, dtypes=dtypes, widens=widens)
        op.broadcasts = True
        batch_broadcasting(op)
        op.shape_rule(shape_rule)
        if primitive is not None:
            op.lowering(functools.partial(prim.map_, primitive))
        return op

    return define


def reduction(name: str, dtypes: frozenset[DType]) -> Definition:
    """Define an op whose kernel is `(input: Array, axis: Static, *, keep_dims: bool = False)`."""

    def shape_rule(input: TensorType, axis: Partial, *, keep_dims: bool) -> TensorType:
        axes = shapes.as_vector(axis, "axis")
        if input.dims is None or (axes is None and not keep_dims):
            return TensorType(input.dtype, None)
        if not shapes.is_known(axes):
            return TensorType(input.dtype, (None,) * (len(input.dims) - (0 if keep_dims else len(axes or ()))))
        reduced = reduced_axes(axes, len(input.dims))
        dims = (1 if at in reduced else dim for at, dim in enumerate(input.dims) if keep_dims or at not in reduced)
        return TensorType(input.dtype, tuple(dims))

    def define(kernel: Callable[..., Any]) -> Op:
        op = Op(name, kernel, dtypes=dtypes, widens=True)
        batch_along(op, axes=["axis"])
        op.shape_rule(shape_rule)
        return op

    return define


def reduce(op: Op, x: Tensor, axis: Any, keep_dims: bool = False, name: str | None = None) -> Tensor:
    """Apply a reduction, by the eager shortcut where NumPy is as strict as the shape rule."""
    axis = tuple(axis) if type(axis) is list else axis
    is_plain = type(axis) is int or (type(axis) is tuple and _INT.issuperset(map(type, axis)))
    if is_plain and x.dims and (dtype := x.dtype) in _UNWIDENED and dtype in op.dtypes:
        return fast.call(op, x, axis, keep_dims=keep_dims, name=name)
    return op(x, axis, keep_dims=keep_dims, name=name)


def reduced_axes(axis: int | Shape, rank: int) -> Shape:
    """The axes of a reduction, counted from the front and sorted."""
    axes = sorted(shapes.normalize_axis(at, rank) for at in ((axis,) if isinstance(axis, int) else axis))
    if len(set(axes)) < len(axes):
        raise OperandError(f"axes must not repeat, got {list(axis) if isinstance(axis, tuple) else axis}")
    return tuple(axes)


def conjugated(x: Tensor) -> Tensor:
    """The complex conjugate, at no cost for a real tensor. A gradient is `dy` times the conjugated derivative."""
    return late.conj(x) if x.dtype.is_complex else x


def shape_of(x: Tensor) -> Shape | Tensor:
    """The shape as a static operand: a tuple if it is all known, or else a tensor."""
    dims = x.dims
    return dims if shapes.is_known(dims) else late.shape(x)


def sum_to_shape(gradient: Tensor, shape: Shape | Tensor) -> Tensor:
    """Undo broadcasting: sum `gradient` over the axes along which an operand of `shape` was repeated."""
    dims = gradient.dims
    if isinstance(shape, Tensor) or not shapes.is_known(dims):
        _, axes = late.broadcast_gradient_args.results(shape_of(gradient), shape)  # type: ignore[attr-defined]
        return late.reshape(late.sum_(gradient, axes), shape)
    if dims == shape:
        return gradient
    total = reduce(REGISTRY["Sum"], gradient, _repeated_axes(shape, dims))
    return total if total.dims == shape else late.reshape(total, shape)


@functools.lru_cache(1024)
def _repeated_axes(shape: Shape, wider: Shape) -> Shape:
    added = len(wider) - len(shape)
    return tuple(at for at, dim in enumerate(wider) if at < added or dim != shape[at - added])
