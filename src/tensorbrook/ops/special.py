"""The error and gamma functions and their relatives, whose kernels are SciPy's."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import approximations
from tensorbrook.ops.exponentials import exp
from tensorbrook.ops.families import elementwise
from tensorbrook.prim import Value


def scipy_special(function: str, *operands: Any) -> Array:
    """Apply a function of `scipy.special`, which is so slow to import that it waits for its first use."""
    return np.asarray(getattr(importlib.import_module("scipy.special"), function)(*operands), operands[-1].dtype)


@elementwise("Erf", dtypes.FLOATS, primitive="erf")
def erf(x: Array) -> Array:
    """The Gauss error function of each element."""
    return scipy_special("erf", x)


@erf.gradient
def erf_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * (2 / math.sqrt(math.pi) * exp(-x * x))


@elementwise("Erfc", dtypes.FLOATS, primitive="erfc")
def erfc(x: Array) -> Array:
    """1 - erf(x), accurate for large x."""
    return scipy_special("erfc", x)


@erfc.gradient
def erfc_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return -erf_gradient(dy, x)


@elementwise("Erfinv", dtypes.FLOATS)
def erfinv(x: Array) -> Array:
    """The inverse of the error function."""
    return scipy_special("erfinv", x)


@erfinv.gradient
def erfinv_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (math.sqrt(math.pi) / 2 * exp(result * result))


@erfinv.lowering
def lower_erfinv(x: Value) -> Value:
    return prim.map_("copysign", approximations.inverse_erf(abs(x), 1 - abs(x)), x)


@elementwise("Ndtri", dtypes.FLOATS)
def ndtri(x: Array) -> Array:
    """The quantiles of the standard normal distribution."""
    return scipy_special("ndtri", x)


@ndtri.gradient
def ndtri_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (math.sqrt(2 * math.pi) * exp(0.5 * result * result))


@ndtri.lowering
def lower_ndtri(x: Value) -> Value:
    centred = 2 * x - 1
    magnitude = approximations.inverse_erf(abs(centred), 2 * prim.minimum(x, 1 - x))
    return prim.map_("copysign", math.sqrt(2) * magnitude, centred)


@elementwise("Lgamma", dtypes.FLOATS, primitive="lgamma")
def lgamma(x: Array) -> Array:
    """The logarithm of the magnitude of the gamma function."""
    return np.where(np.isinf(x), np.abs(x), scipy_special("gammaln", x))  # SciPy has -inf for -inf, unlike C


@lgamma.gradient
def lgamma_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * digamma(x)


@elementwise("Digamma", dtypes.FLOATS)
def digamma(x: Array) -> Array:
    """The derivative of `lgamma`."""
    return np.where(x == 0, -np.inf, scipy_special("digamma", x))  # whatever the sign of the zero


digamma.lowering(approximations.digamma)


@digamma.gradient
def digamma_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * polygamma(1, x)


@elementwise("Polygamma", dtypes.FLOATS)
def polygamma(a: Array, x: Array) -> Array:
    """Derivative number `a` of `digamma`."""
    return np.where(a == np.floor(a), scipy_special("polygamma", a, x), np.nan)


polygamma.no_gradient("a")


@polygamma.lowering
def lower_polygamma(a: Value, x: Value) -> Any:
    if prim.literal_value(a) != 1:
        return NotImplemented
    return prim.broadcast_to(approximations.trigamma(x), np.broadcast_shapes(a.shape, x.shape))


@polygamma.gradient_for("x")
def polygamma_gradient(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return dy * polygamma(a + 1, x)
