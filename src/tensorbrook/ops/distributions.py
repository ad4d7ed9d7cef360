"""Gamma, Poisson, binomial and truncated normal numbers, each of which has parameters of its own."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.op import Array, Effect, Handle, Indices, Static, op
from tensorbrook.core.shapes import Dims, Partial, TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops import rejection
from tensorbrook.ops.families import elementwise, sum_to_shape
from tensorbrook.ops.incomplete import igamma_grad_a
from tensorbrook.ops.keyed_random import require_generator, require_place, skip, state_at
from tensorbrook.ops.random import drawn_type, require_seed, reserve, seeded
from tensorbrook.ops.rejection import sample
from tensorbrook.ops.special import scipy_special
from tensorbrook.ops.statics import Vector

_COUNTS = dtypes.FLOATS | dtypes.INDICES


def _around(shape: Partial, dtype: DType, parameter: TensorType) -> TensorType:
    """The type of a tensor of `shape` for each element of a parameter."""
    dims = drawn_type(shape, dtype, _COUNTS).dims
    return TensorType(dtype, None if dims is None or parameter.dims is None else (*dims, *parameter.dims))


def _ending_with(shape: Partial, dtype: DType, *parameters: TensorType) -> TensorType:
    """The type of a tensor of `shape`, whose last axes are those of the parameters."""
    drawn = drawn_type(shape, dtype, _COUNTS)
    inner: Dims = functools.reduce(shapes.broadcast, (x.dims for x in parameters))
    if drawn.dims is not None and inner:
        shapes.merge(drawn.dims[-len(inner) :], inner, "the end of `shape` and the shape of the parameters")
    return drawn


def _saturated(counts: NDArray, dtype: DType) -> NDArray:
    if dtype.is_floating:
        return counts
    return np.where(counts >= dtype.max, dtype.max, counts.astype(dtype.numpy))


@op("RandomGamma", dtypes.FLOATS, effect=Effect.WRITES, widens=True)
def random_gamma(stream: Handle, shape: Static, alpha: Array) -> Array:
    """A tensor of `shape` for each `alpha`, of gamma numbers with scale 1."""
    whole = (*shape, *alpha.shape)
    return sample(rejection.gamma, reserve(stream, whole), whole, alpha)


@random_gamma.shape_rule
def random_gamma_shape(stream: TensorType, shape: Partial, alpha: TensorType) -> TensorType:
    return _around(shape, alpha.dtype, alpha)


@op("StatelessRandomGammaV3", dtypes.FLOATS, widens=True)
def keyed_gamma(shape: Static, key: Indices, counter: Indices, alg: Static, alpha: Array) -> Array:
    """Gamma numbers with scale 1."""
    return sample(rejection.gamma, state_at(key, counter), shape, alpha)


@keyed_gamma.shape_rule
def keyed_gamma_shape(
    shape: Partial, key: TensorType, counter: TensorType, alg: Partial, alpha: TensorType
) -> TensorType:
    require_place(key, counter, alg)
    return _ending_with(shape, alpha.dtype, alpha)


@elementwise("RandomGammaGrad", dtypes.FLOATS)
def random_gamma_grad(alpha: Array, sample: Array) -> Array:
    """How a gamma number moves with `alpha` while its quantile stays the same."""
    alpha, x = alpha.astype(np.float64), sample.astype(np.float64)
    density = np.exp(alpha * np.log(x) - x - scipy_special("gammaln", alpha))  # of log(x)
    return np.where(x == 0, 0, -igamma_grad_a.kernel(alpha, x) / density * x)


@random_gamma.gradient_for("alpha")
@keyed_gamma.gradient_for("alpha")
def gamma_gradient(dy: Tensor, alpha: Tensor, alpha_shape: Vector, result: Tensor) -> Tensor:
    return sum_to_shape(dy * random_gamma_grad(alpha, result), alpha_shape)


@op("RandomPoissonV2", _COUNTS, effect=Effect.WRITES, widens=True)
def random_poisson(stream: Handle, shape: Static, rate: Array, *, dtype: DType = dtypes.int64) -> Array:
    """A tensor of `shape` for each `rate`, of Poisson numbers."""
    whole = (*shape, *rate.shape)
    return _saturated(sample(rejection.poisson, reserve(stream, whole), whole, rate), dtype)


@random_poisson.shape_rule
def random_poisson_shape(stream: TensorType, shape: Partial, rate: TensorType, *, dtype: DType) -> TensorType:
    return _around(shape, dtype, rate)


@op("StatelessRandomPoisson", _COUNTS, widens=True)
def stateless_poisson(shape: Static, seed: Indices, lam: Array, *, dtype: DType) -> Array:
    """Poisson numbers, fixed by `seed`."""
    return _saturated(sample(rejection.poisson, seeded(seed), shape, lam), dtype)


@op("StatelessRandomBinomial", _COUNTS, widens=True)
def stateless_binomial(
    shape: Static, seed: Indices, counts: Array, probs: Array, *, dtype: DType = dtypes.int64
) -> Array:
    """Binomial numbers, fixed by `seed`."""
    return _saturated(sample(rejection.binomial, seeded(seed), shape, counts, probs), dtype)


@op("StatelessParameterizedTruncatedNormal", dtypes.FLOATS, widens=True)
def bounded_normal(shape: Static, seed: Indices, means: Array, stddevs: Array, minvals: Array, maxvals: Array) -> Array:
    """Normal numbers between bounds, fixed by `seed`."""
    return rejection.truncated_normal(seeded(seed), shape, [means, stddevs, minvals, maxvals])


@stateless_poisson.shape_rule
@stateless_binomial.shape_rule
@bounded_normal.shape_rule
def stateless_shape(
    shape: Partial, seed: TensorType, *parameters: TensorType, dtype: DType | None = None
) -> TensorType:
    require_seed(seed)
    return _ending_with(shape, dtype or parameters[0].dtype, *parameters)


@op("StatefulRandomBinomial", _COUNTS, effect=Effect.WRITES, widens=True)
def generator_binomial(
    resource: Handle, algorithm: Static, shape: Static, counts: Array, probs: Array, *, dtype: DType = dtypes.int64
) -> Array:
    """Binomial numbers from a generator."""
    sets = np.broadcast(counts, probs)
    state = skip(resource, sets.size * 50 * (math.prod(shape[: len(shape) - sets.ndim]) + 3))
    return _saturated(sample(rejection.binomial, state, shape, counts, probs), dtype)


@generator_binomial.shape_rule
def generator_binomial_shape(
    resource: TensorType, algorithm: Partial, shape: Partial, *parameters: TensorType, dtype: DType
) -> TensorType:
    require_generator(resource, algorithm)
    return _ending_with(shape, dtype, *parameters)


for _counting in (random_poisson, stateless_poisson, stateless_binomial, generator_binomial):
    _counting.no_gradient()


# As in TensorFlow, the bounds move with the mean and the deviation: they are held fixed in standard units.
@bounded_normal.gradient_for("means")
def bounded_normal_gradient_means(dy: Tensor, means_shape: Vector) -> Tensor:
    return sum_to_shape(dy, means_shape)


@bounded_normal.gradient_for("stddevs")
def bounded_normal_gradient_stddevs(
    dy: Tensor, means: Tensor, stddevs: Tensor, stddevs_shape: Vector, result: Tensor
) -> Tensor:
    return sum_to_shape(dy * (result - means) / stddevs, stddevs_shape)


@bounded_normal.gradient_for("minvals")
def bounded_normal_gradient_minvals(
    dy: Tensor, means: Tensor, stddevs: Tensor, minvals: Tensor, maxvals: Tensor, minvals_shape: Vector, result: Tensor
) -> Tensor:
    return sum_to_shape(dy * _pull(*((x - means) / stddevs for x in (result, minvals, maxvals))), minvals_shape)


@bounded_normal.gradient_for("maxvals")
def bounded_normal_gradient_maxvals(
    dy: Tensor, means: Tensor, stddevs: Tensor, minvals: Tensor, maxvals: Tensor, maxvals_shape: Vector, result: Tensor
) -> Tensor:
    return sum_to_shape(dy * _pull(*((x - means) / stddevs for x in (result, maxvals, minvals))), maxvals_shape)


def _pull(*standard: Tensor) -> Any:
    """How a standard sample moves with one bound, given the other, while its quantile stays the same."""
    z, bound, other = (late.cast(x, DstT=dtypes.float64) for x in standard)
    side = late.select(z < 0, late.ones_like(z) * -math.sqrt(0.5), math.sqrt(0.5))  # the nearer tail does not cancel
    at_sample, at_bound, at_other = (late.erfc(x * side) for x in (z, bound, other))
    share = (at_sample - at_other) / (at_bound - at_other)
    return late.cast(share * late.exp((z - bound) * (z + bound) / 2), DstT=standard[0].dtype)
