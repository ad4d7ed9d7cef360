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
from tensorbrook.graphs.defaults import tuple_ as tuple_of
from tensorbrook.lib import (
    activations,
    arrays,
    creation,
    indexing,
    layers,
    losses,
    pooling,
    random,
    rearranging,
    spatial,
)
from tensorbrook.lib.math import counting, norms, ordering, reductions
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.products import convert_alike, matmul
from tensorbrook.ops.shaping import identity
from tensorbrook.saving.composed import COMPOSED

# Parameters on which no result depends, and their defaults.
_IDLE = {"use_cudnn_on_gpu": True, "colocate_gradients_with_ops": False, "optimize": True, "validate_indices": None}


def respelled(function: Callable[..., Any], order: str, **renamed: str) -> Callable[..., Any]:
    """`function` with its first parameters in another order, and second names for some. None means "not given"."""
    own = {key: x for key, x in inspect.signature(function).parameters.items() if x.kind is not x.VAR_KEYWORD}
    defaults = _IDLE | {key: x.default for key, x in own.items() if x.default is not x.empty}
    positional = list(dict.fromkeys([*order.split(), *own]))

    @functools.wraps(function, assigned=("__name__", "__doc__"))
    def legacy(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(positional):
            raise TypeError(f"{function.__name__} takes at most {len(positional)} arguments by position")
        given: dict[str, Any] = {}
        for key, value in (*zip(positional, args, strict=False), *kwargs.items()):
            target = renamed.get(key, key)
            if value is not None and given.get(target) is not None:
                raise ValueError(f"{function.__name__} was given `{target}` twice, once as `{key}`")
            if value is not None and key not in _IDLE:
                given[target] = value
            elif target in own and target not in defaults:
                given.setdefault(target, None)
        return function(**given)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shown = [inspect.Parameter(key, kind, default=defaults.get(key)) for key in positional]
    legacy.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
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
confusion_matrix = respelled(counting.confusion_matrix, "labels predictions num_classes dtype name")
convert_to_tensor = respelled(
    creation.convert_to_tensor, "value dtype name preferred_dtype", preferred_dtype="dtype_hint"
)
count_nonzero = respelled(
    reductions.count_nonzero,
    "input_tensor axis keepdims dtype name reduction_indices keep_dims",
    input_tensor="input",
    reduction_indices="axis",
    keep_dims="keepdims",
)
gather_nd = respelled(indexing.gather_nd, "params indices name")
ones_like = respelled(creation.ones_like, "tensor dtype name optimize", tensor="input")
zeros_like = respelled(creation.zeros_like, "tensor dtype name optimize", tensor="input")
reverse_sequence = respelled(
    rearranging.reverse_sequence,
    "input seq_lengths seq_axis batch_axis name seq_dim batch_dim",
    seq_dim="seq_axis",
    batch_dim="batch_axis",
)
tuple_ = respelled(tuple_of, "tensors name")
hessians = respelled(graph_gradients.hessians, "ys xs name colocate_gradients_with_ops")
gradients = respelled(
    graph_gradients.gradients,
    "ys xs grad_ys name colocate_gradients_with_ops gate_gradients aggregation_method stop_gradients "
    "unconnected_gradients",
)
avg_pool = respelled(pooling.avg_pool2d, "value ksize strides padding data_format name", value="input")
max_pool = respelled(pooling.max_pool2d, "value ksize strides padding data_format name", value="input")
conv2d = respelled(
    spatial.conv2d, "input filter strides padding use_cudnn_on_gpu data_format dilations name", filter="filters"
)
conv1d = respelled(spatial.conv1d, "value filters stride padding use_cudnn_on_gpu data_format name", value="input")
conv2d_transpose = respelled(
    spatial.conv2d_transpose,
    "value filter output_shape strides padding data_format name",
    value="input",
    filter="filters",
)
convolution = respelled(
    spatial.convolution,
    "input filter padding strides dilation_rate name data_format",
    filter="filters",
    dilation_rate="dilations",
)
depthwise_conv2d = respelled(spatial.depthwise_conv2d, "input filter strides padding rate name", rate="dilations")
separable_conv2d = respelled(
    spatial.separable_conv2d, "input depthwise_filter pointwise_filter strides padding rate name", rate="dilations"
)
crelu = respelled(activations.crelu, "features name")
depth_to_space = respelled(rearranging.depth_to_space, "input block_size name")
space_to_depth = respelled(rearranging.space_to_depth, "input block_size name")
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


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    """The rows at `ids`, of one table or of shards that hold consecutive rows ("div")."""
    if partition_strategy != "div" and isinstance(params, list | tuple) and len(params) > 1:
        raise NotImplementedError('A table in several shards needs partition_strategy="div"')
    return layers.embedding_lookup(params, ids, max_norm, name)


def _by_blocks(function: Callable[..., Tensor], margins: str) -> Callable[..., Any]:
    """TensorFlow 1 moves square blocks of two axes."""

    def moved(input: Any, margins: Any, block_shape: Any, name: str | None = None) -> Tensor:
        return function(input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, margins, name)

    moved.__name__, moved.__doc__ = function.__name__, function.__doc__
    order = f"input {margins} block_size name block_shape"
    return respelled(moved, order, block_size="block_shape", **{margins: "margins"})


batch_to_space = _by_blocks(rearranging.batch_to_space, "crops")
space_to_batch = _by_blocks(rearranging.space_to_batch, "paddings")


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


def _caster(dtype: dtypes.DType, default_name: str) -> Callable[..., Any]:
    def to_dtype(x: Any, name: str = default_name) -> Any:
        """`x`, cast."""
        return cast(x, dtype, name)

    return to_dtype


to_float, to_double = _caster(dtypes.float32, "ToFloat"), _caster(dtypes.float64, "ToDouble")
to_int32, to_int64 = _caster(dtypes.int32, "ToInt32"), _caster(dtypes.int64, "ToInt64")
