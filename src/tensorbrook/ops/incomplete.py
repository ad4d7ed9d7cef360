"""The incomplete gamma and beta functions, and the zeta function."""

from __future__ import annotations

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.exponentials import exp, xlog1py, xlogy
from tensorbrook.ops.families import elementwise
from tensorbrook.ops.special import lgamma, scipy_special

_STENCIL = {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}  # a central difference of order 6


@elementwise("Igamma", dtypes.FLOATS)
def igamma(a: Array, x: Array) -> Array:
    """The regularised lower incomplete gamma function."""
    return np.where(a > 0, scipy_special("gammainc", a, x), np.where(x == 0, x, np.nan))


@elementwise("Igammac", dtypes.FLOATS)
def igammac(a: Array, x: Array) -> Array:
    """1 - igamma(a, x), accurate for large x."""
    return np.where(a > 0, scipy_special("gammaincc", a, x), np.nan)


@elementwise("IgammaGradA", dtypes.FLOATS)
def igamma_grad_a(a: Array, x: Array) -> Array:
    """The derivative of `igamma` in `a`, to about ten digits: a difference in float64, of the smaller tail."""
    a, x = a.astype(np.float64), x.astype(np.float64)
    step = np.minimum(a, np.sqrt(a)) / 512

    def slope(tail: str) -> Array:
        changes = (
            weight * (scipy_special(tail, a + at * step, x) - scipy_special(tail, a - at * step, x))
            for at, weight in _STENCIL.items()
        )
        return np.asarray(sum(changes) / step)

    return np.where(scipy_special("gammainc", a, x) < 0.5, slope("gammainc"), -slope("gammaincc"))


@igamma.gradient_for("a")
def igamma_gradient_a(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return dy * igamma_grad_a(a, x)


@igamma.gradient_for("x")
def igamma_gradient_x(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return dy * exp(xlogy(a - 1, x) - x - lgamma(a))


@igammac.gradient_for("a")
def igammac_gradient_a(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return -igamma_gradient_a(dy, a, x)


@igammac.gradient_for("x")
def igammac_gradient_x(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return -igamma_gradient_x(dy, a, x)


@elementwise("Betainc", dtypes.FLOATS)
def betainc(a: Array, b: Array, x: Array) -> Array:
    """The regularised incomplete beta function."""
    return scipy_special("betainc", a, b, x)


betainc.no_gradient("a", "b")


@betainc.gradient_for("x")
def betainc_gradient(dy: Tensor, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return dy * exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) + lgamma(a + b) - lgamma(a) - lgamma(b))


@elementwise("Zeta", dtypes.FLOATS)
def zeta(x: Array, q: Array) -> Array:
    """The Hurwitz zeta function: the sum of (q + n) ** -x for n from 0 up."""
    is_signless_pole = (q <= 0) & (q == np.floor(q)) & (x > 1) & (x % 2 != 0)
    return np.where(is_signless_pole, np.nan, scipy_special("zeta", x, q))


zeta.no_gradient("x")


@zeta.gradient_for("q")
def zeta_gradient(dy: Tensor, x: Tensor, q: Tensor) -> Tensor:
    return -dy * x * zeta(x + 1, q)
