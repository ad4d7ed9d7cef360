"""Special functions that are not primitives, written in those that are."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.prim import Value

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # the numbers of even index, from 2
_HALF_ROOT_PI = math.sqrt(math.pi) / 2


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule. The constant comes first."""
    total = prim.full((), coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def inverse_erf(y: Value, complement: Value) -> Value:
    """The x at which erf is `y` and erfc is `complement`, both in [0, 1]. Only the smaller needs to be exact.

    The first guess is a series near 0, and formula 26.2.22 of Abramowitz and Stegun in the tail. Each of Halley's
    steps then triples its three digits.
    """
    is_central = y < 0.5
    series = _HALF_ROOT_PI * y * _polynomial(y * y, [1, math.pi / 12, 7 * math.pi**2 / 480])
    t = prim.map_("sqrt", 2 * math.log(2) - 2 * prim.map_("log", complement))
    tail = (t - _polynomial(t, [2.30753, 0.27061]) / _polynomial(t, [1, 0.99229, 0.04481])) * math.sqrt(0.5)
    x = prim.select(is_central, series, tail)
    for _ in range(1 if y.dtype is dtypes.float32 else 3):
        excess = prim.select(is_central, prim.map_("erf", x) - y, complement - prim.map_("erfc", x))
        growth = prim.map_("exp", 0.5 * x * x)  # its square could overflow
        newton = excess * growth * growth * _HALF_ROOT_PI
        x = x - newton / (1 + x * newton)
    return prim.select(prim.equal(complement, 0), math.inf, x)


def _reflected(x: Value) -> tuple[list[Value], Value, Sequence[float], Value]:
    """Take `x`, or 1 - x if it is negative, in steps of 1 to where the asymptotic series hold.

    Gives the reciprocals of the points on the way, the point reached, the Bernoulli numbers that the series then need,
    and the angle for the reflection formula.
    """
    steps, terms = (5, 3) if x.dtype is dtypes.float32 else (10, 7)
    start = prim.select(x < 0, 1 - x, abs(x))
    angle = math.pi * (x - prim.map_("round", x))
    return [1 / (start + step) for step in range(steps)], start + steps, _BERNOULLI[:terms], angle


def digamma(x: Value) -> Value:
    """The derivative of the logarithm of the gamma function."""
    passed, far, numbers, angle = _reflected(x)
    inverse = 1 / far
    series = _polynomial(inverse * inverse, [0, *(number / (2 * at) for at, number in enumerate(numbers, 1))])
    positive = prim.map_("log", far) - sum(reversed(passed), 0.5 * inverse + series)
    negative = positive - math.pi * prim.map_("cos", angle) / prim.map_("sin", angle)
    return prim.select(x >= 0, positive, prim.select(prim.equal(angle, 0), math.nan, negative))


def trigamma(x: Value) -> Value:
    """The derivative of `digamma`."""
    passed, far, numbers, angle = _reflected(x)
    inverse = 1 / far
    series = inverse * (0.5 * inverse + _polynomial(inverse * inverse, [1, *numbers]))
    positive, cosecant = sum((term * term for term in reversed(passed)), series), math.pi / prim.map_("sin", angle)
    return prim.select(x < 0, cosecant * cosecant - positive, positive)
