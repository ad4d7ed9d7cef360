"""Random tensors whose elements each have parameters of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike
from tensorbrook.lib.random import require_philox
from tensorbrook.lib.seeds import stream_for
from tensorbrook.ops import distributions as ops
from tensorbrook.ops import permutations
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.keyed_random import PHILOX, key_and_counter, keyed_shuffle

_THIRD_SEED = 498247692  # TensorFlow's, for the cipher that needs three


def _gamma_parameters(alpha: Any, beta: Any, dtype: DType) -> tuple[Tensor, Tensor]:
    """Each `beta` has samples of its own, so `alpha` is broadcast against it."""
    alpha, beta = convert(alpha, dtype), convert(1 if beta is None else beta, dtype)
    if beta.dims == ():
        return alpha, beta
    return arrays.broadcast_to(alpha, arrays.shape(alpha + beta)), beta


def _positive(x: Tensor, name: str | None) -> Tensor:
    """A small `alpha` gives numbers that underflow, and users take their logarithm."""
    exponents = dtypes.float32 if x.dtype is dtypes.bfloat16 else x.dtype  # the same, and NumPy knows them
    return maximum(float(np.finfo(exponents.numpy).tiny), x, name=name)


def gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, seed: Any = None, name: str | None = None
) -> Tensor:
    """Gamma numbers of concentration `alpha` and rate `beta`, whose shape comes after `shape`. Both have gradients."""
    alpha, beta = _gamma_parameters(alpha, beta, as_dtype(dtype))
    return _positive(ops.random_gamma(stream_for(seed, ops.random_gamma, alpha.dtype), shape, alpha) / beta, name)


def stateless_gamma(
    shape: Any, seed: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """As `gamma`, except that `shape` is the whole shape, and ends with that of the parameters."""
    alpha, beta = _gamma_parameters(alpha, beta, as_dtype(dtype))
    return _positive(ops.keyed_gamma(shape, *key_and_counter.results(seed), PHILOX, alpha) / beta, name)


def poisson(shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: Any = None, name: str | None = None) -> Tensor:
    """Poisson numbers of mean `lam`, whose shape comes after `shape`."""
    lam, dtype = convert(lam), as_dtype(dtype)
    return ops.random_poisson(
        stream_for(seed, ops.random_poisson, lam.dtype, dtype), shape, lam, dtype=dtype, name=name
    )


def stateless_poisson(shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """As `poisson`, except that `shape` is the whole shape, and ends with that of `lam`."""
    return ops.stateless_poisson(shape, seed, lam, dtype=as_dtype(dtype), name=name)


def binomial_parameters(counts: Any, probs: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors. Python's integers take the dtype of the probabilities."""
    probs = convert(probs, hint=dtypes.float32)
    return convert(counts, hint=probs.dtype), probs


def stateless_binomial(
    shape: Any, seed: Any, counts: Any, probs: Any, output_dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The successes in `counts` trials of probability `probs`. `shape` ends with the shape of those two."""
    return ops.stateless_binomial(
        shape, seed, *binomial_parameters(counts, probs), dtype=as_dtype(output_dtype), name=name
    )


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Tensor:
    """Normal numbers between `minvals` and `maxvals`. `shape` ends with the shape of the parameters."""
    return ops.bounded_normal(shape, seed, *convert_alike(means, stddevs, minvals, maxvals), name=name)


@names_result
def stateless_shuffle(value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None) -> Tensor:
    """`value` in a random order along its first axis, fixed by `seed`."""
    require_philox(alg)
    return keyed_shuffle(value, *key_and_counter.results(seed), PHILOX)


def index_shuffle(index: Any, seed: Any, max_index: Any) -> Tensor:
    """Where each index goes in a random permutation of 0 to `max_index`. `seed` is a pair, or a row for each index."""
    seed = convert(seed)
    words = arrays.pad(seed, [(0, 0)] * ((seed.ndim or 1) - 1) + [(1, 0)], constant_values=_THIRD_SEED)
    return permutations.index_shuffle(index, words, max_index)
