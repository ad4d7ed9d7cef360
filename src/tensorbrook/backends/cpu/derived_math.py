"""The rarer vector functions, each rewritten in those of `vmath` in a form that neither cancels nor overflows."""

from __future__ import annotations

import math
from collections.abc import Callable

from tensorbrook.backends.cpu import vmath
from tensorbrook.backends.cpu.ir import Reg

_ATAN_TERMS = {"float": 8, "double": 20}
_LARGEST_EXPONENT = {"float": 100.0, "double": 800.0}  # past where sinh overflows, but not its square root
_HUGE = 1e17  # adding 1 to this changes nothing, and its square is finite


def _magnitude(x: Reg) -> Reg:
    return x.f.intrinsic("fabs", x)


def _sqrt(x: Reg) -> Reg:
    return x.f.intrinsic("sqrt", x)


def _with_sign_of(x: Reg, magnitude: Reg) -> Reg:
    return x.f.intrinsic("copysign", magnitude, x)


def _is_negative(x: Reg) -> Reg:
    """Whether the sign bit is set, as it is for -0."""
    return x.f.compare("slt", x.f.convert("bitcast", x, "i32" if x.element == "float" else "i64"), 0)


def atan2(y: Reg, x: Reg) -> Reg:
    """The angle of a point, folded into the first sixteenth of the circle for the series."""
    f, across, up = x.f, _magnitude(x), _magnitude(y)
    is_steep = f.compare("ogt", up, across)
    slope = f.select(is_steep, across, up) / f.select(is_steep, up, across)
    slope = f.select(
        f.compare("oeq", up, 0) & f.compare("ord", x, x), 0, f.select(f.compare("oeq", up, across), 1, slope)
    )
    is_far = f.compare("ogt", slope, math.tan(math.pi / 8))
    t = f.select(is_far, (slope - 1) / (slope + 1), slope)
    series = [(-1) ** k / (2 * k + 1) for k in range(1, _ATAN_TERMS[x.element] + 1)]
    angle = f.intrinsic("fmuladd", t * (t * t), vmath.polynomial(t * t, series), t)
    angle = f.select(is_far, angle + math.pi / 4, angle)
    angle = f.select(is_steep, math.pi / 2 - angle, angle)
    return _with_sign_of(y, f.select(_is_negative(x), math.pi - angle, angle))


def _other_side(x: Reg) -> Reg:
    return _sqrt((1 - x) * (1 + x))


def _half_argument(x: Reg) -> Reg:
    return vmath.at_most(_magnitude(x), _LARGEST_EXPONENT[x.element]) * 0.5


def sinh(x: Reg) -> Reg:
    """2 sinh(x / 2) cosh(x / 2)."""
    less_one = vmath.expm1(_half_argument(x))
    root = less_one + 1
    return _with_sign_of(x, (less_one + less_one / root) * ((root + 1 / root) * 0.5))


def cosh(x: Reg) -> Reg:
    """From e**(x / 2), since e**x overflows first."""
    root = vmath.exp(_half_argument(x))
    return root * 0.5 * root + 0.5 / (root * root)


def _log1p_or_log_of_twice(x: Reg, usual: Reg) -> Reg:
    is_huge = x.f.compare("ogt", x, _HUGE)
    logarithm = vmath.log1p(x.f.select(is_huge, x, usual))
    return x.f.select(is_huge, logarithm + math.log(2), logarithm)


def asinh(x: Reg) -> Reg:
    """log(x + sqrt(x**2 + 1))."""
    a = _magnitude(x)
    return _with_sign_of(x, _log1p_or_log_of_twice(a, a + a * a / (1 + _sqrt(1 + a * a))))


def acosh(x: Reg) -> Reg:
    """log(x + sqrt(x**2 - 1))."""
    return _log1p_or_log_of_twice(x, x - 1 + _sqrt(x - 1) * _sqrt(x + 1))


def atanh(x: Reg) -> Reg:
    """log((1 + x) / (1 - x)) / 2."""
    a = _magnitude(x)
    return _with_sign_of(x, vmath.log1p((a + a) / (1 - a)) * 0.5)


def power(x: Reg, y: Reg) -> Reg:
    """x**y, with C's special cases. float32 goes through float64, whose spare digits absorb the logarithm's error."""
    f = x.f
    if x.element == "double":
        return vmath.from_libm("pow", x, y)
    exponent = f.convert("fpext", y, "double") * vmath.log(f.convert("fpext", _magnitude(x), "double"))
    result = f.convert("fptrunc", vmath.exp(exponent), "float")
    result = f.select(f.compare("oeq", x, -1) & f.compare("ord", y, y), 1, result)
    is_whole, is_even = (f.compare("oeq", f.intrinsic("trunc", z), z) for z in (y, y * 0.5))
    result = f.select(_is_negative(x) & is_whole & (is_even ^ 1), -result, result)
    is_complex = f.compare("olt", x, 0) & f.compare("ogt", x, -math.inf) & (is_whole ^ 1)
    return f.select(f.compare("oeq", x, 1) | f.compare("oeq", y, 0), 1, f.select(is_complex, math.nan, result))


def remainder(x: Reg, y: Reg) -> Reg:
    """C's fmod. For float32 it is exact in float64, unless the quotient is large."""
    f = x.f
    if x.element == "double":
        return vmath.from_libm("fmod", x, y)
    wide_x, wide_y = f.convert("fpext", x, "double"), f.convert("fpext", y, "double")
    quotient = f.intrinsic("trunc", wide_x / wide_y)
    result = _with_sign_of(x, f.convert("fptrunc", wide_x - quotient * wide_y, "float"))
    is_hard = f.compare("uge", _magnitude(quotient), 2.0**24) | f.compare("uno", result, result)
    return f.replaced_when(f.any(is_hard), result, lambda: vmath.from_libm("fmod", x, y))


FUNCTIONS: dict[str, Callable[..., Reg]] = {
    **vmath.FUNCTIONS,
    **{function.__name__: function for function in (atan2, sinh, cosh, asinh, acosh, atanh, remainder)},
    "pow": power,
    "tan": lambda x: vmath.FUNCTIONS["sin"](x) / vmath.FUNCTIONS["cos"](x),
    "atan": lambda x: atan2(x, x.f.constant(x.element, 1)),
    "asin": lambda x: atan2(x, _other_side(x)),
    "acos": lambda x: atan2(_other_side(x), x),
}
