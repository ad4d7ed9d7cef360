"""Python's arithmetic, comparison and logical operators on tensors and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, fast, operators
from tensorbrook.core.convert import convert
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.math import arithmetic, elementwise
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops import comparison
from tensorbrook.ops.arithmetic import mul


def _equality(op: Op, with_none: bool) -> fast.Binary:
    """Unlike `tf.equal`, the operator takes None, and gives one answer for shapes that do not broadcast."""

    def general(x: Any, y: Any, name: str | None = None) -> Any:
        return with_none if y is None else op(x, y, incompatible_shape_error=False, name=name)

    return fast.binary(op, general)


def _by_dtype(for_bools: Callable[..., Tensor], for_integers: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(x: Any, *others: Any) -> Tensor:
        return (for_bools if x.dtype is dtypes.bool_ else for_integers)(x, *others)

    return method


def _times(x: Any, y: Any, name: str | None = None) -> Any:
    """Unlike `tf.multiply`, the operator takes two masks."""
    if getattr(x, "dtype", None) is getattr(y, "dtype", None) is dtypes.bool_:
        return elementwise.logical_and(x, y)
    return elementwise.multiply(x, y, name)


def _reflected(function: fast.Binary) -> Callable[[Any, Any], Tensor]:
    return lambda y, x: function(x, y)


def _round(x: Any, ndigits: int | None = None) -> Tensor:
    if not ndigits or (x.dtype.is_integer and ndigits > 0):
        return arithmetic.round_(x)
    wide, scale = cast(x, dtypes.float64), 10.0 ** abs(ndigits)
    rounded = arithmetic.round_(wide * scale) / scale if ndigits > 0 else arithmetic.round_(wide / scale) * scale
    return convert(cast(rounded, x.dtype))


_ARITHMETIC = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": fast.binary(mul, _times, kernel=np.multiply),
    "truediv": arithmetic.truediv,
    "floordiv": elementwise.floordiv,
    "mod": elementwise.floormod,
    "pow": elementwise.pow_,
}
_SYMMETRIC = {
    "and": _by_dtype(elementwise.logical_and, elementwise.bitwise_and),
    "or": _by_dtype(elementwise.logical_or, elementwise.bitwise_or),
    "xor": _by_dtype(arithmetic.logical_xor, elementwise.bitwise_xor),
}

operators.bind(
    **{name: fast.named(function, name) for name, function in _ARITHMETIC.items()},
    **{f"r{name}": _reflected(fast.named(function, name)) for name, function in _ARITHMETIC.items()},
    **_SYMMETRIC,
    **{f"r{name}": function for name, function in _SYMMETRIC.items()},
    neg=elementwise.negative,
    abs=arithmetic.abs_,
    round=_round,
    invert=_by_dtype(elementwise.logical_not, elementwise.invert),
    lt=elementwise.less,
    le=elementwise.less_equal,
    gt=elementwise.greater,
    ge=elementwise.greater_equal,
    eq=_equality(comparison.equal, with_none=False),
    ne=_equality(comparison.not_equal, with_none=True),
)
