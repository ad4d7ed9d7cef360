"""Bessel functions, and the integrals of `tf.math.special`. Their kernels are SciPy's."""

from __future__ import annotations

import math
from collections.abc import Callable

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array, Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.arithmetic import sign
from tensorbrook.ops.comparison import select
from tensorbrook.ops.exponentials import exp, log
from tensorbrook.ops.families import elementwise
from tensorbrook.ops.special import scipy_special
from tensorbrook.ops.trigonometry import cos, sin


def _define(name: str, function: str, doc: str, slope: Callable[[Tensor, Tensor], Tensor], part: int = 0) -> Op:
    """An op from SciPy's `function`, whose derivative is `slope(x, result)`."""

    def kernel(x: Array) -> Array:
        found = scipy_special(function, x)
        return found[part, ...] if found.ndim > x.ndim else found

    def gradient(dy: Tensor, x: Tensor, result: Tensor) -> Tensor:
        return dy * slope(x, result)

    kernel.__name__ = "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")
    kernel.__doc__ = doc
    defined = elementwise(name, dtypes.FLOATS)(kernel)
    defined.gradient(gradient)
    return defined


def _ratio(y: Tensor, x: Tensor, limit: float) -> Tensor:
    """y / x, which is `limit` where x is 0."""
    return select(x == 0, limit, y / select(x == 0, 1, x))


def _bessel(name: str, slope: Callable[[Tensor, Tensor], Tensor]) -> Op:
    scale = ", times exp(-abs(x))" if name[0] == "I" else ", times exp(x)"
    doc = f"The Bessel function {name[0]} of order {name[1]}{scale * name.endswith('e')}."
    return _define(f"Bessel{name}", name.lower(), doc, slope)


bessel_i0: Op = _bessel("I0", lambda x, y: bessel_i1(x))
bessel_i1: Op = _bessel("I1", lambda x, y: bessel_i0(x) - _ratio(y, x, 0.5))
bessel_i0e: Op = _bessel("I0e", lambda x, y: bessel_i1e(x) - sign(x) * y)
bessel_i1e: Op = _bessel("I1e", lambda x, y: bessel_i0e(x) - sign(x) * y - _ratio(y, x, 0.5))
bessel_j0: Op = _bessel("J0", lambda x, y: -bessel_j1(x))
bessel_j1: Op = _bessel("J1", lambda x, y: bessel_j0(x) - _ratio(y, x, 0.5))
bessel_k0: Op = _bessel("K0", lambda x, y: -bessel_k1(x))
bessel_k1: Op = _bessel("K1", lambda x, y: -bessel_k0(x) - y / x)
bessel_k0e: Op = _bessel("K0e", lambda x, y: y - bessel_k1e(x))
bessel_k1e: Op = _bessel("K1e", lambda x, y: y - bessel_k0e(x) - y / x)
bessel_y0: Op = _bessel("Y0", lambda x, y: -bessel_y1(x))
bessel_y1: Op = _bessel("Y1", lambda x, y: bessel_y0(x) - y / x)

dawsn = _define("Dawsn", "dawsn", "Dawson's integral.", lambda x, y: 1 - 2 * x * y)
expint = _define("Expint", "expi", "The exponential integral Ei.", lambda x, y: exp(x) / x)
fresnel_sin = _define("FresnelSin", "fresnel", "Fresnel's sine integral.", lambda x, y: sin(math.pi / 2 * x * x), 0)
fresnel_cos = _define("FresnelCos", "fresnel", "Fresnel's cosine integral.", lambda x, y: cos(math.pi / 2 * x * x), 1)
spence = _define("Spence", "spence", "The dilogarithm of 1 - x.", lambda x, y: _ratio(log(x), 1 - x, -1))
