"""Special functions."""

from __future__ import annotations

from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.fast import Unary
from tensorbrook.core.op import Op
from tensorbrook.core.overloads import binary_elementwise, unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import arithmetic, bessel, bits, incomplete, reductions, special


def _function(op: Op) -> Unary:
    def function(x: Any, name: str | None = None) -> Tensor:
        return op(x, name=name)

    function.__name__, function.__doc__ = op.kernel.__name__, op.__doc__
    return unary_elementwise(function)


bessel_i0, bessel_i0e = _function(bessel.bessel_i0), _function(bessel.bessel_i0e)
bessel_i1, bessel_i1e = _function(bessel.bessel_i1), _function(bessel.bessel_i1e)
bessel_j0, bessel_j1 = _function(bessel.bessel_j0), _function(bessel.bessel_j1)
bessel_k0, bessel_k0e = _function(bessel.bessel_k0), _function(bessel.bessel_k0e)
bessel_k1, bessel_k1e = _function(bessel.bessel_k1), _function(bessel.bessel_k1e)
bessel_y0, bessel_y1 = _function(bessel.bessel_y0), _function(bessel.bessel_y1)
fresnel_cos, fresnel_sin = _function(bessel.fresnel_cos), _function(bessel.fresnel_sin)
dawsn, expint, spence = _function(bessel.dawsn), _function(bessel.expint), _function(bessel.spence)


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised lower incomplete gamma function."""
    return incomplete.igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """1 - igamma(a, x), accurate for large x."""
    return incomplete.igammac(a, x, name=name)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised incomplete beta function. Only `x` has a gradient."""
    return incomplete.betainc(a, b, x, name=name)


@binary_elementwise
def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """The Hurwitz zeta function: the sum of (q + n) ** -x for n from 0 up. Only `q` has a gradient."""
    return incomplete.zeta(x, q, name=name)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the magnitude of the beta function of the elements along the last axis."""
    x = convert(x)
    return arithmetic.sub(reductions.sum_(special.lgamma(x), -1), special.lgamma(reductions.sum_(x, -1)), name=name)


@binary_elementwise
def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The float that comes next after `x1`, towards `x2`."""
    return bits.next_after(x1, x2, name=name)
