"""Elementwise functions that are one op. The commonest name their NumPy function, which saves a call."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core.convert import convert, first_dtype, is_tensor_like
from tensorbrook.core.fast import binary, unary
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import arithmetic, comparison, exponentials, logic, powers, rounding, special, trigonometry


def _add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """In TensorFlow a sum alone leaves it to the op to refuse `integers + 1.5`, so the error has another class."""
    if first_dtype([y]) is None:
        x = x if is_tensor_like(x) else convert(x)
        y = convert(y, hint=first_dtype([x]))
    return arithmetic.add(x, y, name=name)


add = binary(arithmetic.add, _add, kernel=np.add)
subtract = binary(arithmetic.sub, kernel=np.subtract)
multiply = binary(arithmetic.mul, kernel=np.multiply)
realdiv = binary(arithmetic.real_div, kernel=np.divide)
multiply_no_nan = binary(arithmetic.mul_no_nan)
xdivy = binary(arithmetic.xdivy)
negative = unary(arithmetic.neg, np.negative)
reciprocal = unary(arithmetic.reciprocal)
sign = unary(arithmetic.sign)

pow_ = binary(powers.pow_)
squared_difference = binary(powers.squared_difference)
square = unary(powers.square)
sqrt = unary(powers.sqrt, np.sqrt)
rsqrt = unary(powers.rsqrt)

floordiv = binary(rounding.floor_div)
floormod = binary(rounding.floor_mod)
truncatediv = binary(rounding.truncate_div)
truncatemod = binary(rounding.truncate_mod)
floor = unary(rounding.floor)
ceil = unary(rounding.ceil)
rint = unary(rounding.round_)

xlogy = binary(exponentials.xlogy)
xlog1py = binary(exponentials.xlog1py)
exp = unary(exponentials.exp, np.exp)
expm1 = unary(exponentials.expm1)
log = unary(exponentials.log, np.log)
log1p = unary(exponentials.log1p)
tanh = unary(exponentials.tanh, np.tanh)
sigmoid = unary(exponentials.sigmoid)

sin = unary(trigonometry.sin)
cos = unary(trigonometry.cos)
tan = unary(trigonometry.tan)
asin = unary(trigonometry.asin)
acos = unary(trigonometry.acos)
atan = unary(trigonometry.atan)
sinh = unary(trigonometry.sinh)
cosh = unary(trigonometry.cosh)
asinh = unary(trigonometry.asinh)
acosh = unary(trigonometry.acosh)
atanh = unary(trigonometry.atanh)

erf = unary(special.erf)
erfc = unary(special.erfc)
erfinv = unary(special.erfinv)
ndtri = unary(special.ndtri)
lgamma = unary(special.lgamma)
digamma = unary(special.digamma)

equal = binary(comparison.equal)
not_equal = binary(comparison.not_equal)
less = binary(comparison.less)
less_equal = binary(comparison.less_equal)
greater = binary(comparison.greater)
greater_equal = binary(comparison.greater_equal)
maximum = binary(comparison.maximum)
minimum = binary(comparison.minimum)
is_nan = unary(comparison.is_nan)
is_inf = unary(comparison.is_inf)
is_finite = unary(comparison.is_finite)

logical_and = binary(logic.logical_and)
logical_or = binary(logic.logical_or)
bitwise_and = binary(logic.bitwise_and)
bitwise_or = binary(logic.bitwise_or)
bitwise_xor = binary(logic.bitwise_xor)
left_shift = binary(logic.left_shift)
right_shift = binary(logic.right_shift)
logical_not = unary(logic.logical_not)
invert = unary(logic.invert)
