"""Statistics of activations, and the normalisations beyond `batch_normalization`."""

from __future__ import annotations

import functools
import operator
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, indexing, layers
from tensorbrook.lib.math.arithmetic import divide_no_nan
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_prod, reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.spaces import sizes_of
from tensorbrook.ops.comparison import maximum
from tensorbrook.ops.exponentials import exp, log
from tensorbrook.ops.powers import rsqrt, square


def widened(x: Tensor) -> Tensor:
    """Half precision as float32, in which squares and sums do not overflow."""
    return convert(cast(x, dtypes.float32)) if x.dtype in dtypes.HALVES else x


@names_result
def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    """input / (bias + alpha * s) ** beta, where s is the sum of the squares within `depth_radius` channels."""
    if depth_radius < 0:
        raise InvalidArgumentError(None, None, f"`depth_radius` must not be negative, got {depth_radius}")
    input = arrays.ensure_shape(input, (None,) * 4)
    x, radius = widened(input), min(depth_radius, input.shape[3] or depth_radius)
    squares = arrays.pad(square(x), [(0, 0)] * 3 + [(radius, radius)])
    nearby = (squares[..., at : at - 2 * radius or None] for at in range(2 * radius + 1))
    norms = functools.reduce(operator.add, nearby) * alpha + bias
    return convert(cast(x * (rsqrt(norms) if beta == 0.5 else exp(log(norms) * -beta)), input.dtype))


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """`x` normalised by channel, and the running mean and variance.

    Training uses the batch's statistics, and moves the running ones that share of the way to their unbiased estimates.
    """
    attrs: dict[str, Any] = {"data_format": data_format, "is_training": is_training, "epsilon": epsilon}
    y, mean, variance, *_ = batch_norm_parts(
        x, scale, offset, mean, variance, exponential_avg_factor=exponential_avg_factor, **attrs
    )
    return arrays.identity(y, name) if name else y, mean, variance


def _channel_layout(data_format: str) -> tuple[list[int], list[int]]:
    """The axes besides the channels, and the shape in which a vector of channels broadcasts."""
    if data_format not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"`data_format` must be NHWC, NCHW, NDHWC or NCDHW; got {data_format!r}")
    return [at for at, axis in enumerate(data_format) if axis != "C"], [-1 if x == "C" else 1 for x in data_format]


def batch_norm_parts(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any,
    variance: Any,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    """What `FusedBatchNormV3` gives: the result, the running mean and variance, those that it used, and a spare."""
    if (mean is None or variance is None) and not (is_training and exponential_avg_factor == 1):
        raise ValueError("`mean` and `variance` are needed, unless training with an `exponential_avg_factor` of 1")
    (axes, spread), x = _channel_layout(data_format), arrays.ensure_shape(x, (None,) * len(data_format))
    wide, channels = widened(x), x.shape[data_format.index("C")]

    def vector(values: Any) -> Tensor:
        return arrays.ensure_shape(convert(values, wide.dtype), [channels])

    if is_training:
        used = layers.moments(wide, axes)
        count = cast(functools.reduce(operator.mul, (sizes_of(x, 0)[axis] for axis in axes)), wide.dtype)
        running = [used[0], used[1] * (count / maximum(count - 1, 1))]
        if exponential_avg_factor != 1:
            pairs = zip(map(vector, (mean, variance)), running, strict=True)
            running = [old + (new - old) * exponential_avg_factor for old, new in pairs]
    else:
        running = list(used := (vector(mean), vector(variance)))
    factor = arrays.reshape(vector(scale) * rsqrt(used[1] + epsilon), spread)
    y = (wide - arrays.reshape(used[0], spread)) * factor + arrays.reshape(vector(offset), spread)
    return [cast(y, x.dtype), *running, *used, creation.zeros([], wide.dtype)]


def batch_norm_gradients(
    y_backprop: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *spare: Tensor,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    """What `FusedBatchNormGradV3` gives: the gradients for `x`, the scale and the offset, and two spares."""
    (axes, spread), dy = _channel_layout(data_format), widened(y_backprop)
    factor = arrays.reshape(rsqrt(variance + epsilon), spread)
    standard = (widened(x) - arrays.reshape(mean, spread)) * factor
    for_scale, for_offset = reduce_sum(dy * standard, axes), reduce_sum(dy, axes)
    if is_training:
        count = cast(arrays.size(x, dtypes.int64) // arrays.size(scale, dtypes.int64), dy.dtype)
        dy -= (arrays.reshape(for_offset, spread) + standard * arrays.reshape(for_scale, spread)) / count
    empty = creation.zeros([0], scale.dtype)
    return [cast(dy * (factor * arrays.reshape(scale, spread)), x.dtype), for_scale, for_offset, empty, empty]


def batch_norm_with_global_normalization(
    input: Any,
    mean: Any,
    variance: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: Any,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    """`batch_normalization`, with `gamma` as its scale only if `scale_after_normalization`."""
    scale = gamma if scale_after_normalization else None
    return layers.batch_normalization(input, mean, variance, beta, scale, variance_epsilon, name)


def sufficient_statistics(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Along `axes`: the count, the sum and the sum of squares of `x - shift`; and `shift`."""
    x, axes = convert(x), sorted(set(map(operator.index, axes)))
    count = reduce_prod(indexing.gather(arrays.shape(x, dtypes.int64), convert(axes, dtypes.int32) % arrays.rank(x)))
    shift = None if shift is None else convert(shift, x.dtype)
    offsets = widened(x) if shift is None else widened(x) - widened(shift)
    sums = (cast(reduce_sum(terms, axes, keepdims), x.dtype) for terms in (offsets, square(offsets)))
    return cast(count, x.dtype, name), next(sums), next(sums), shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance, from `sufficient_statistics`."""
    offset = convert(mean_ss) / counts
    variance = arrays.identity(convert(variance_ss) / counts - square(offset), name)
    return offset if shift is None else offset + shift, variance


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance along `axes`, with weights that broadcast against `x`. Both are 0 if the weights are."""
    x, axes = convert(x), to_static(axes)
    wide = widened(x)
    weights = cast(frequency_weights, wide.dtype) + creation.zeros_like(wide)

    def mean_of(values: Tensor, keep: bool) -> Tensor:
        return divide_no_nan(reduce_sum(weights * values, axes, keep), reduce_sum(weights, axes, keep))

    mean = mean_of(wide, True)
    variance = mean_of(square(wide - mean), keepdims)
    return cast(arrays.reshape(mean, arrays.shape(variance)), x.dtype), cast(variance, x.dtype, name)
