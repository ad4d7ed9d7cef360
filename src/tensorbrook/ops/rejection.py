"""Rejection samplers that read Philox streams in TensorFlow's order, and so give its numbers.

Each result has a stretch of the stream to itself, so all of them can make their first try together, then those that
failed their second, and so on. Results are numbered with all the samples for one set of parameters together.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops import philox
from tensorbrook.ops.philox import RESERVED, State
from tensorbrook.ops.special import scipy_special

_AT_A_TIME = 1 << 14
_LARGE_MEAN = 10  # from which counting events one by one is slower than transformed rejection
_RESERVED_FOR_COUNTING = 42  # blocks for each binomial number of a smaller mean
_RUN = 64  # truncated normal numbers that share a stretch
_RESERVED_FOR_TRUNCATING = 2000  # uniform numbers for each of them


class _Reader:
    """Doubles from a stretch of the stream for each lane. A block's two are read last first.

    Readers that are given the same `offsets` take turns at the blocks.
    """

    def __init__(self, state: State, offsets: NDArray, distribution: philox.Distribution = philox.uniform) -> None:
        self._state, self._offsets, self._distribution = state, offsets, distribution
        self._spare, self._has_spare = np.zeros(len(offsets)), np.zeros(len(offsets), bool)

    def __call__(self, lanes: NDArray) -> NDArray:
        numbers, is_empty = self._spare[lanes], ~self._has_spare[lanes]
        refilled = lanes[is_empty]
        pairs = philox.numbers_at(self._state, self._offsets[refilled], self._distribution, dtypes.float64)
        self._spare[refilled], numbers[is_empty] = pairs.T
        self._offsets[refilled] += 1
        self._has_spare[lanes] = is_empty
        return numbers


def _retry(samples: NDArray, wanted: NDArray, attempt: Callable[[NDArray], tuple[NDArray, NDArray]]) -> None:
    """Fill the `wanted` samples. `attempt(lanes)` gives a candidate for each, and whether it is accepted."""
    lanes = np.flatnonzero(wanted)
    while len(lanes):
        samples[lanes], accepted = attempt(lanes)
        lanes = lanes[~accepted]


def sample(sampler: Callable[..., NDArray], state: State, shape: Shape, *parameters: NDArray) -> NDArray:
    """The results of `sampler(state, numbers, *parameters)`, in a shape that ends with the parameters'."""
    flat, size = [x.reshape(-1) for x in np.broadcast_arrays(*parameters)], math.prod(shape)
    each, samples = size // max(len(flat[0]), 1), np.empty(size)
    for start in range(0, size, _AT_A_TIME):
        numbers = np.arange(start, min(start + _AT_A_TIME, size))
        samples[numbers] = sampler(state, numbers, *(x[numbers // each] for x in flat))
    return samples.reshape(len(flat[0]), each).T.reshape(shape)


def gamma(state: State, numbers: NDArray, alpha: NDArray) -> NDArray:
    """The method of Marsaglia and Tsang (2000), with its boost for an `alpha` below 1."""
    offsets, alpha, samples = numbers * RESERVED, alpha.astype(np.float64), np.empty(len(numbers))
    uniform, normal = _Reader(state, offsets), _Reader(state, offsets, philox.normal)
    centres = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)

    def attempt(lanes: NDArray) -> tuple[NDArray, NDArray]:
        x, centre, u = normal(lanes), centres[lanes], np.full(len(lanes), np.nan)
        cube = (1 + x / (3 * np.sqrt(centre))) ** 3
        is_tested = ~(cube <= 0)  # A NaN goes on to be accepted.
        u[is_tested] = uniform(lanes[is_tested])
        squeezed = u < 1 - 0.0331 * np.square(x * x)
        return centre * cube, squeezed | (np.log(u) < x * x / 2 + centre * (1 - cube + np.log(cube)))

    exponential, boosted = np.flatnonzero(alpha == 1), np.flatnonzero(alpha < 1)
    samples[exponential] = -np.log1p(-uniform(exponential))
    _retry(samples, alpha != 1, attempt)
    samples[boosted] *= uniform(boosted) ** (1 / alpha[boosted])
    return samples


def poisson(state: State, numbers: NDArray, rates: NDArray) -> NDArray:
    """Knuth's count of events for a small rate, and Hörmann's transformed rejection (1993) for a large one."""
    rates = rates.astype(np.float64)
    uniform, products = _Reader(state, numbers * RESERVED), np.ones(len(rates))
    samples = np.where(rates < _LARGE_MEAN, -1, rates)  # An infinite rate, or a NaN, is its own sample.

    def count(lanes: NDArray) -> tuple[NDArray, NDArray]:
        products[lanes] *= uniform(lanes)
        return samples[lanes] + 1, products[lanes] <= np.exp(-rates[lanes])

    def transform(lanes: NDArray) -> tuple[NDArray, NDArray]:
        rate, u, v = rates[lanes], uniform(lanes) - 0.5, uniform(lanes)
        b = 0.931 + 2.53 * np.sqrt(rate)
        a, margin = 0.02483 * b - 0.059, 0.5 - abs(u)
        k = np.floor((2 * a / margin + b) * u + rate + 0.43)
        squeezed = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        is_possible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        return k, squeezed | (is_possible & (height <= k * np.log(rate) - rate - _log_factorial(k)))

    _retry(samples, rates < _LARGE_MEAN, count)
    _retry(samples, (rates >= _LARGE_MEAN) & np.isfinite(rates), transform)
    return samples


def _log_factorial(k: NDArray) -> NDArray:
    return scipy_special("gammaln", k + 1)


def binomial(state: State, numbers: NDArray, counts: NDArray, probs: NDArray) -> NDArray:
    """The rarer outcome: counted by its geometric gaps if it is rare enough, and otherwise by Hörmann's BTRS."""
    flipped = probs > 0.5
    rarer = np.where(flipped, 1 - probs, probs)
    is_large, is_random = counts * rarer >= _LARGE_MEAN, (counts > 0) & (rarer > 0) & np.isfinite(counts)
    counts, rarer, trials = counts.astype(np.float64), rarer.astype(np.float64), np.zeros(len(counts))
    uniform = _Reader(state, numbers * np.where(is_large, RESERVED, _RESERVED_FOR_COUNTING))
    samples = np.where(is_random, -1, np.where(rarer <= 0, 0, counts * rarer))

    def count(lanes: NDArray) -> tuple[NDArray, NDArray]:
        trials[lanes] += np.ceil(np.log(uniform(lanes)) / np.log1p(-rarer[lanes]))
        return samples[lanes] + 1, trials[lanes] > counts[lanes]

    def transform(lanes: NDArray) -> tuple[NDArray, NDArray]:
        n, p, u, v = counts[lanes], rarer[lanes], uniform(lanes) - 0.5, uniform(lanes)
        deviation, mode = np.sqrt(n * p * (1 - p)), np.floor((n + 1) * p)
        b = 1.15 + 2.53 * deviation
        a, margin = 0.0248 * b + 0.01 * p - 0.0873, 0.5 - abs(u)
        k = np.floor((2 * a / margin + b) * u + (n * p + 0.5))
        squeezed = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        height = np.log(v * (2.83 + 5.1 / b) * deviation / (a / margin**2 + b))
        ways = _log_factorial_ratio(mode, k) + _log_factorial_ratio(n - mode, n - k)
        return k, squeezed | ((k >= 0) & (k <= n) & (height <= ways + (k - mode) * np.log(p / (1 - p))))

    _retry(samples, is_random & ~is_large, count)
    _retry(samples, is_random & is_large, transform)
    return np.where(counts <= 0, 0, np.where(flipped, counts - samples, samples))


def _log_factorial_ratio(m: NDArray, k: NDArray) -> NDArray:
    """log(m! / k!), by Stirling's series where the difference of two logarithms would cancel."""
    series = (k + 0.5) * np.log1p((m - k) / k) + (m - k) * (np.log(m) - 1) + (1 / m - 1 / k) / 12
    return np.where(np.minimum(m, k) > 1e4, series, _log_factorial(m) - _log_factorial(k))


def truncated_normal(state: State, shape: Shape, parameters: Sequence[NDArray]) -> NDArray:
    """Normal numbers of given means and deviations, between given bounds (Robert, 1995).

    A run of results shares a stretch of the stream. TensorFlow has a run for each of its threads, once there is enough
    work to share out, so beyond a few dozen results its numbers depend on the machine.
    """
    dtype, size = dtypes.FROM_NUMPY[parameters[0].dtype], math.prod(shape)
    mean, deviation, low, high = (x.reshape(-1) for x in np.broadcast_arrays(*parameters))
    if size and not ((deviation > 0) & (low < high) & np.isfinite(mean) & np.isfinite(deviation)).all():
        raise OperandError("the means must be finite, the deviations positive, and each lower bound below the upper")
    mirrored = (low == -np.inf) | (high < mean)
    deviation = np.where(mirrored, -deviation, deviation)
    near, far = ((np.where(mirrored, a, b) - mean) / deviation for a, b in ((high, low), (low, high)))
    each, samples = size // max(len(mean), 1), np.empty(size, dtype.numpy)
    cursors = np.arange(0, size, _RUN)
    ends, offsets = np.minimum(cursors + _RUN, size), -(-cursors * _RESERVED_FOR_TRUNCATING // philox.per_block(dtype))
    while len(cursors):
        at = cursors[:, None] // each
        z, accepted, blocks = _propose(state, offsets, near[at], far[at])
        places = cursors[:, None] + accepted.cumsum(1) - 1
        accepted &= places < np.minimum(ends[:, None], (at + 1) * each)
        samples[places[accepted]] = np.clip(z * deviation[at] + mean[at], low[at], high[at])[accepted]
        cursors = cursors + accepted.sum(1)
        cursors, ends, offsets = (x[cursors < ends] for x in (cursors, ends, offsets + blocks))
    return samples.reshape(len(mean), each).T.reshape(shape)


def _propose(state: State, offsets: NDArray, near: NDArray, far: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """A block of standard candidates for each run, whether each is accepted, and how many blocks that took.

    They are normal if the bounds take in enough of the bell, uniform if they are close, and otherwise exponential.
    """
    dtype = dtypes.FROM_NUMPY[near.dtype]
    normal = philox.numbers_at(state, offsets, philox.normal, dtype)
    first, second = (philox.numbers_at(state, offsets + step, philox.uniform, dtype) for step in (0, 1))
    rate = near / 2 + np.hypot(near, 2) / 2
    is_wide = ((near < -1.3) & (far >= 0)) | ((far > 1.3) & (near <= 0))
    is_narrow = ~is_wide & (far - near < np.exp(0.5 - near / rate / 2) / rate)
    flat, floor = first * (far - near) + near, np.maximum(near, 0)
    tail = near - np.log(first) / rate
    in_tail = (np.roll(first, -1, 1) <= np.exp(-np.square(tail - rate) / 2)) & (tail < far)
    in_tail[:, 1::2] = False  # Each candidate takes a pair of numbers.
    in_flat = second <= np.exp((floor - flat) * (floor + flat) / 2)
    # So far out that every candidate would round to the bound, or overflow, clipping the mean will do.
    is_settled = ~is_wide & ~(near + 1 / rate > near)
    methods = [is_wide, is_settled, is_narrow]
    accepted = np.select(methods, [(normal >= near) & (normal <= far), True, in_flat], in_tail)
    return np.select(methods, [normal, 0, flat], tail), accepted, 1 + is_narrow[:, 0]
