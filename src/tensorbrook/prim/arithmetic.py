"""Elementwise primitives. Each rounds as IEEE 754 says: nothing is reassociated or contracted."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.movement import broadcast_to, full, reshape, view, without_reshape
from tensorbrook.prim.values import Check, Iota, Literal, Map, Value, View, literal_value

# Every function of `map_`, with its rough cost in instructions.
#   Integers wrap. `divide` and `remainder` truncate as in C, and give some value, never a trap, for a zero divisor.
#   `maximum` and `minimum` pass on a NaN. `and`, `or` and `xor` take integers or bools.
#   Shifts need a count below the width. `round` goes to even.
COSTS = {
    **dict.fromkeys(["copy", "bitcast"], 0),
    **dict.fromkeys(["add", "subtract", "multiply", "negative", "abs", "maximum", "minimum", "cast", "select"], 1),
    **dict.fromkeys(["and", "or", "xor", "shift_left", "shift_right", "floor", "ceil", "round", "trunc"], 1),
    **dict.fromkeys(["less", "less_equal", "equal", "not_equal", "copysign"], 1),
    **dict.fromkeys(["divide", "sqrt"], 6),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "tanh", "erf", "erfc", "sin", "cos"], 20),
    **dict.fromkeys(["remainder", "pow", "atan2", "tan", "asin", "acos", "atan", "sinh", "cosh"], 50),
    **dict.fromkeys(["asinh", "acosh", "atanh"], 50),
    "lgamma": 100,
}
_COMPARISONS = frozenset({"less", "less_equal", "equal", "not_equal"})

_checks: contextvars.ContextVar[list[Value]] = contextvars.ContextVar("checks")


def map_(function: str, *operands: Any) -> Value:
    """Apply a function in `COSTS`. Operands broadcast, and have one dtype, which Python numbers take.

    Half-precision values can only be moved, selected and cast.
    """
    values = _with_one_dtype(operands)
    if function not in COSTS or values[0].dtype in dtypes.HALVES:
        raise TypeError(f"There is no primitive {function} for {values[0].dtype.name}")
    return _map(function, dtypes.bool_ if function in _COMPARISONS else values[0].dtype, values)


def _with_one_dtype(operands: Sequence[Any]) -> list[Value]:
    found = {x.dtype for x in operands if isinstance(x, Value)}
    if len(found) != 1:
        raise TypeError(f"Primitive operands must have one dtype, got {found}")
    (dtype,) = found
    return [x if isinstance(x, Value) else full((), x, dtype) for x in operands]


def _map(function: str, dtype: DType, operands: Sequence[Value]) -> Value:
    """Compute on the smallest shape that gives the result, and broadcast afterwards."""
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    if 0 in shape:
        return full(shape, 0, dtype)
    operands = [broadcast_to(x, shape) for x in operands]
    varying = [_varying_axes(x) for x in operands]
    core = tuple(size if any(axis in axes for axes in varying) else 1 for axis, size in enumerate(shape))
    if core != shape:
        operands = [view(x, Layout(core, Layout.dense(shape).strides)) for x in operands]
    return broadcast_to(Map(dtype, core, tuple(map(without_reshape, operands)), function), shape)


def _varying_axes(x: Value) -> Sequence[int]:
    if isinstance(x, Literal):
        return ()
    layout = x.layout.refitted(x.shape) if isinstance(x, View) else None
    return range(x.ndim) if layout is None else [axis for axis, stride in enumerate(layout.strides) if stride]


def select(condition: Value, then: Any, otherwise: Any) -> Value:
    """`then` where `condition` holds, and `otherwise` elsewhere."""
    then, otherwise = _with_one_dtype([then, otherwise])
    return _map("select", then.dtype, [condition, then, otherwise])


def cast(x: Value, dtype: DType) -> Value:
    """`x` as another dtype. Floats become integers as on x86: truncated, and the lowest value if out of range."""
    if x.dtype is dtype:
        return x
    if (number := literal_value(x)) is not None and not (x.dtype.is_floating and dtype.is_integer):
        return full(x.shape, number, dtype)
    if dtypes.float32 not in (x.dtype, dtype) and (x.dtype in dtypes.HALVES or dtype in dtypes.HALVES):
        x = cast(x, dtypes.float32)
    return _map("cast", dtype, [x])


def bitcast(x: Value, dtype: DType) -> Value:
    """The bits of `x` as another numeric dtype of the same width."""
    return x if x.dtype is dtype else _map("bitcast", dtype, [x])


def iota(shape: Sequence[int], axis: int, dtype: DType = dtypes.int32) -> Value:
    """Each element's index along `axis`, as an int32 or int64."""
    if 0 in shape:
        return full(shape, 0, dtype)
    line = Iota(dtype, (shape[axis],), (), Layout.dense((shape[axis],)).coalesced())
    return broadcast_to(reshape(line, (shape[axis], *(1,) * (len(shape) - 1 - axis % len(shape)))), shape)


def check(condition: Value) -> None:
    """Fail the program unless every element holds. The op's kernel must raise for the same operands."""
    if condition.size and not literal_value(condition):
        keep_check(Check(dtypes.bool_, condition.shape, (without_reshape(condition),)))


def keep_check(value: Value) -> None:
    """Have the program compute `value`, which can fail, even if nothing uses it."""
    _checks.get().append(value)


@contextlib.contextmanager
def collecting_checks() -> Iterator[list[Value]]:
    """The list to which `check` adds."""
    token = _checks.set([])
    try:
        yield _checks.get()
    finally:
        _checks.reset(token)


def _binary(function: str, *, swap: bool = False) -> Callable[[Any, Any], Value]:
    return (lambda x, y: map_(function, y, x)) if swap else (lambda x, y: map_(function, x, y))


maximum, minimum, equal, not_equal = map(_binary, ["maximum", "minimum", "equal", "not_equal"])

Value.__neg__ = lambda x: map_("negative", x)
Value.__abs__ = lambda x: map_("abs", x)
Value.__invert__ = lambda x: map_("xor", x, -1)
Value.__add__, Value.__radd__ = _binary("add"), _binary("add", swap=True)
Value.__sub__, Value.__rsub__ = _binary("subtract"), _binary("subtract", swap=True)
Value.__mul__, Value.__rmul__ = _binary("multiply"), _binary("multiply", swap=True)
Value.__truediv__, Value.__rtruediv__ = _binary("divide"), _binary("divide", swap=True)
Value.__and__, Value.__or__, Value.__xor__ = _binary("and"), _binary("or"), _binary("xor")
Value.__lshift__, Value.__rshift__ = _binary("shift_left"), _binary("shift_right")
Value.__lt__, Value.__gt__ = _binary("less"), _binary("less", swap=True)
Value.__le__, Value.__ge__ = _binary("less_equal"), _binary("less_equal", swap=True)
