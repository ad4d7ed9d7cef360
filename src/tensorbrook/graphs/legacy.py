"""The functions that TensorFlow 1 spelled or defined differently."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.graphs import gradients as graph_gradients
from tensorbrook.lib import activations, arrays, indexing, initializers, layers, losses, random, spatial
from tensorbrook.lib.math import norms, ordering, reductions
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.products import convert_alike, matmul
from tensorbrook.ops.shaping import identity
from tensorbrook.saving.composed import COMPOSED

_PLACEMENT = frozenset({"use_cudnn_on_gpu", "colocate_gradients_with_ops"})  # No result depends on them.


def respelled(function: Callable[..., Any], order: str, **renamed: str) -> Callable[..., Any]:
    """`function` with its positional parameters in another order, and second names for some."""
    positional = order.split()

    @functools.wraps(function, assigned=("__name__", "__doc__"))
    def legacy(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(positional):
            raise TypeError(f"{function.__name__} takes at most {len(positional)} arguments by position")
        given: dict[str, Any] = {}
        for key, value in (*zip(positional, args, strict=False), *kwargs.items()):
            own = renamed.get(key, key)
            if value is not None and given.get(own) is not None:
                raise ValueError(f"{function.__name__} was given `{own}` twice, once as `{key}`")
            if key not in _PLACEMENT and (value is not None or own in required):
                given[own] = value
        return function(**given)

    required = {key for key, x in inspect.signature(function).parameters.items() if x.default is x.empty}
    return legacy


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    order = "input_tensor axis keepdims name reduction_indices keep_dims"
    return respelled(function, order, reduction_indices="axis", keep_dims="keepdims")


reduce_all = _reduction(reductions.reduce_all)
reduce_any = _reduction(reductions.reduce_any)
reduce_logsumexp = _reduction(reductions.reduce_logsumexp)
reduce_max = _reduction(reductions.reduce_max)
reduce_mean = _reduction(reductions.reduce_mean)
reduce_min = _reduction(reductions.reduce_min)
reduce_prod = _reduction(reductions.reduce_prod)
reduce_sum = _reduction(reductions.reduce_sum)
argmax = respelled(ordering.argmax, "input axis name dimension output_type", dimension="axis")
argmin = respelled(ordering.argmin, "input axis name dimension output_type", dimension="axis")
boolean_mask = respelled(indexing.boolean_mask, "tensor mask name axis")
expand_dims = respelled(arrays.expand_dims, "input axis name dim", dim="axis")
gather = respelled(indexing.gather, "params indices validate_indices name axis batch_dims")
norm = respelled(norms.norm, "tensor ord axis keepdims name keep_dims", keep_dims="keepdims")
pad = respelled(arrays.pad, "tensor paddings mode name constant_values")
shape = respelled(arrays.shape, "input name out_type")
size = respelled(arrays.size, "input name out_type")
squeeze = respelled(arrays.squeeze, "input axis name squeeze_dims", squeeze_dims="axis")
transpose = respelled(arrays.transpose, "a perm name conjugate")
gradients = respelled(
    graph_gradients.gradients,
    "ys xs grad_ys name colocate_gradients_with_ops gate_gradients aggregation_method stop_gradients "
    "unconnected_gradients",
)
avg_pool = respelled(spatial.avg_pool2d, "value ksize strides padding data_format name", value="input")
max_pool = respelled(spatial.max_pool2d, "value ksize strides padding data_format name", value="input")
conv2d = respelled(
    spatial.conv2d, "input filter strides padding use_cudnn_on_gpu data_format dilations name", filter="filters"
)
embedding_lookup = respelled(layers.embedding_lookup, "params ids")
in_top_k = respelled(losses.in_top_k, "predictions targets k name")
l2_normalize = respelled(norms.l2_normalize, "x axis epsilon name dim", dim="axis")
log_softmax = respelled(activations.log_softmax, "logits axis name dim", dim="axis")
moments = respelled(layers.moments, "x axes shift name keep_dims", keep_dims="keepdims")
softmax = respelled(activations.softmax, "logits axis name dim", dim="axis")
softmax_cross_entropy_with_logits_v2 = respelled(
    losses.softmax_cross_entropy_with_logits, "labels logits axis name dim", dim="axis"
)


def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, dim: int = -1, name: str | None = None, axis: int | None = None
) -> Tensor:
    """As TensorFlow 2's, except that no gradient flows to `labels`."""
    fixed = arrays.stop_gradient(convert(labels, hint=convert(logits).dtype))
    return losses.softmax_cross_entropy_with_logits(fixed, logits, dim if axis is None else axis, name)


def dropout(
    x: Any, keep_prob: Any = None, noise_shape: Any = None, seed: Any = None, name: str | None = None, rate: Any = None
) -> Tensor:
    """Dropout, given the share of elements to keep or else the `rate` at which to drop them."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("Give either `keep_prob` or `rate`")
    return random.dropout(x, 1.0 - keep_prob if rate is None else rate, noise_shape, seed, name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`x @ weights + biases`."""
    return layers.bias_add(matmul(x, weights), biases, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """As TensorFlow 2's, except that a vector of conditions chooses whole rows."""
    if x is None or y is None:
        return indexing.where(condition, x, y, name)
    return identity(COMPOSED["Select"](convert(condition), *convert_alike(x, y)), name=name or "Select")


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's division: it rounds down for integers."""
    x, y = convert_alike(x, y)
    return identity(x // y if x.dtype.is_integer else x / y, name=name or "div")


def _caster(dtype: dtypes.DType) -> Callable[..., Any]:
    def to_dtype(x: Any, name: str | None = None) -> Any:
        """`x`, cast."""
        return cast(x, dtype, name)

    return to_dtype


to_float, to_double = _caster(dtypes.float32), _caster(dtypes.float64)
to_int32, to_int64 = _caster(dtypes.int32), _caster(dtypes.int64)


class random_normal_initializer(initializers.random_normal_initializer):
    """Normal numbers, by default standard ones."""

    def __init__(self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None) -> None:
        super().__init__(mean, stddev, seed)

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class random_uniform_initializer(initializers.random_uniform_initializer):
    """Uniform numbers, by default in [0, 1)."""

    def __init__(self, minval: Any = 0.0, maxval: Any = None, seed: int | None = None) -> None:
        super().__init__(minval, maxval, seed)

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, self.seed)


class truncated_normal_initializer(random_normal_initializer):
    """Normal numbers within two standard deviations of the mean."""

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)
