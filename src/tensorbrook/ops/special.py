"""The error and gamma functions and their relatives, whose kernels are SciPy's."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.exponentials import exp
from tensorbrook.ops.families import elementwise


def _scipy(function: str, *operands: Any) -> Array:
    """SciPy takes longer to import than all the rest, so it waits for its first use."""
    return np.asarray(getattr(importlib.import_module("scipy.special"), function)(*operands), operands[-1].dtype)


@elementwise("Erf", dtypes.FLOATS, primitive="erf")
def erf(x: Array) -> Array:
    """The Gauss error function of each element."""
    return _scipy("erf", x)


@erf.gradient
def erf_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * (2 / math.sqrt(math.pi) * exp(-x * x))


@elementwise("Erfc", dtypes.FLOATS, primitive="erfc")
def erfc(x: Array) -> Array:
    """1 - erf(x), accurate for large x."""
    return _scipy("erfc", x)


@erfc.gradient
def erfc_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return -erf_gradient(dy, x)


@elementwise("Erfinv", dtypes.FLOATS)
def erfinv(x: Array) -> Array:
    """The inverse of the error function."""
    return _scipy("erfinv", x)


@erfinv.gradient
def erfinv_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (math.sqrt(math.pi) / 2 * exp(result * result))


@elementwise("Ndtri", dtypes.FLOATS)
def ndtri(x: Array) -> Array:
    """The quantiles of the standard normal distribution."""
    return _scipy("ndtri", x)


@ndtri.gradient
def ndtri_gradient(dy: Tensor, result: Tensor) -> Tensor:
    return dy * (math.sqrt(2 * math.pi) * exp(0.5 * result * result))


@elementwise("Lgamma", dtypes.FLOATS, primitive="lgamma")
def lgamma(x: Array) -> Array:
    """The logarithm of the magnitude of the gamma function."""
    return np.where(np.isinf(x), np.abs(x), _scipy("gammaln", x))  # SciPy has -inf for -inf, unlike C


@lgamma.gradient
def lgamma_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * digamma(x)


@elementwise("Digamma", dtypes.FLOATS)
def digamma(x: Array) -> Array:
    """The derivative of `lgamma`."""
    return _scipy("digamma", x)


@digamma.gradient
def digamma_gradient(dy: Tensor, x: Tensor) -> Tensor:
    return dy * polygamma(1, x)


@elementwise("Polygamma", dtypes.FLOATS)
def polygamma(a: Array, x: Array) -> Array:
    """Derivative number `a` of `digamma`."""
    return _scipy("polygamma", a, x)


polygamma.no_gradient("a")


@polygamma.gradient_for("x")
def polygamma_gradient(dy: Tensor, a: Tensor, x: Tensor) -> Tensor:
    return dy * polygamma(a + 1, x)
