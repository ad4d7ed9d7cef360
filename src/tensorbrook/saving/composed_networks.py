"""TensorFlow's ops for neural networks and random numbers that are plain functions of ours. See `composed`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import fractional, normalization, pooling, sampled, spatial
from tensorbrook.lib.creation import get_static_value
from tensorbrook.lib.seeds import stream_of_seeds
from tensorbrook.ops import convolution, distributions, keyed_random
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.keyed_random import PHILOX, key_and_counter


def _sliding(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a function that takes explicit paddings in pairs, as its `padding`."""

    def composed(
        *operands: Tensor, strides: Shape, padding: str, explicit_paddings: Shape, data_format: str, dilations: Shape
    ) -> Tensor:
        pairs = list(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=True))
        return function(*operands, strides, pairs or padding, data_format, dilations)

    return composed


def _conv3d_for_filter(
    input: Tensor, filter: Tensor, out_backprop: Tensor, *, strides: Shape, padding: str, dilations: Shape
) -> Tensor:
    return convolution.conv3d_backprop_filter(
        input, shape_of(filter), out_backprop, strides=strides, padding=padding, dilations=dilations
    )


def _conv3d_for_input(
    input: Tensor, filter: Tensor, out_backprop: Tensor, *, strides: Shape, padding: str, dilations: Shape
) -> Tensor:
    return spatial.conv3d_transpose(out_backprop, filter, shape_of(input), strides, padding, dilations=dilations)


def _max_pool(input: Tensor, ksize: Tensor, strides: Tensor, *, padding: str, data_format: str) -> Tensor:
    window, steps = map(get_static_value, (ksize, strides))
    if window is None or steps is None:
        raise NotImplementedError("The window and strides of MaxPoolV2 must be constants")
    return pooling.max_pool2d(input, window, steps, padding, data_format)


def _dilation(input: Tensor, filter: Tensor, *, strides: Shape, rates: Shape, padding: str) -> Tensor:
    return pooling.dilation2d(input, filter, strides, padding, "NHWC", rates)


def _fractional(pool: Callable[..., Any]) -> Callable[..., Any]:
    def composed(
        value: Tensor,
        *,
        pooling_ratio: Any,
        pseudo_random: bool,
        overlapping: bool,
        deterministic: bool,
        seed: int,
        seed2: int,
    ) -> Any:
        return pool(value, pooling_ratio, pseudo_random, overlapping, deterministic, seed, seed2)

    return composed


def _lrn(input: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    return normalization.local_response_normalization(input, depth_radius, bias, alpha, beta)


def _global_batch_norm(*operands: Tensor, variance_epsilon: float, scale_after_normalization: bool) -> Tensor:
    t, m, v, beta, gamma = operands
    return normalization.batch_norm_with_global_normalization(
        t, m, v, beta, gamma, variance_epsilon, scale_after_normalization
    )


def _all_candidates(
    true_classes: Tensor, *, num_true: int, num_sampled: int, unique: bool, seed: int, seed2: int
) -> Any:
    return sampled.all_candidate_sampler(true_classes, num_true, num_sampled, unique, seed)


def _accidental_hits(true_classes: Tensor, sampled_candidates: Tensor, *, num_true: int, seed: int, seed2: int) -> Any:
    return sampled.compute_accidental_hits(true_classes, sampled_candidates, num_true, seed)


def _poisson(shape: Tensor, rate: Tensor, *, seed: int, seed2: int) -> Tensor:
    return distributions.random_poisson(stream_of_seeds(seed, seed2, "RandomPoisson"), shape, rate, dtype=rate.dtype)


def _gamma(shape: Tensor, seed: Tensor, alpha: Tensor) -> Tensor:
    return distributions.keyed_gamma(shape, *key_and_counter.results(seed), PHILOX, alpha)


def _skip(resource: Tensor, algorithm: Tensor, delta: Tensor) -> None:
    keyed_random.read_and_skip(resource, algorithm, delta)


COMPOSED_NETWORKS: dict[str, Callable[..., Any]] = {
    "AllCandidateSampler": _all_candidates,
    "BatchNormWithGlobalNormalization": _global_batch_norm,
    "ComputeAccidentalHits": _accidental_hits,
    "Conv3DBackpropFilter": _conv3d_for_filter,
    "Conv3DBackpropInput": _conv3d_for_input,
    "DepthwiseConv2dNative": _sliding(spatial.depthwise_conv2d),
    "DepthwiseConv2dNativeBackpropFilter": _sliding(spatial.depthwise_conv2d_backprop_filter),
    "DepthwiseConv2dNativeBackpropInput": _sliding(spatial.depthwise_conv2d_backprop_input),
    "Dilation2D": _dilation,
    "FractionalAvgPool": _fractional(fractional.avg_pool_with_seeds),
    "FractionalMaxPool": _fractional(fractional.max_pool_with_seeds),
    **{f"FusedBatchNorm{version}": normalization.batch_norm_parts for version in ("", "V2", "V3")},
    **{f"FusedBatchNormGrad{version}": normalization.batch_norm_gradients for version in ("", "V2", "V3")},
    "LRN": _lrn,
    "MaxPoolV2": _max_pool,
    "RandomPoisson": _poisson,
    "RngSkip": _skip,
    "StatelessRandomGammaV2": _gamma,
    "StatelessRandomGetAlg": lambda: convert(PHILOX),
    "StatelessRandomGetKeyCounterAlg": lambda seed: [*key_and_counter.results(seed), convert(PHILOX)],
}
