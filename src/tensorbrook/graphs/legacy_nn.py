"""The parts of networks, and the random functions, that only TensorFlow 1 has or that it spelled differently."""

from __future__ import annotations

import functools
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.graphs.legacy import respelled, xw_plus_b
from tensorbrook.lib import activations, distributions, losses, normalization, pooling, random, sampled, spatial
from tensorbrook.lib.arrays import transpose
from tensorbrook.lib.spaces import Space
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops import ctc
from tensorbrook.ops.convolution import BY_RANK

conv3d = respelled(spatial.conv3d, "input filter strides padding data_format dilations name", filter="filters")
conv3d_transpose = respelled(
    spatial.conv3d_transpose,
    "value filter output_shape strides padding data_format name",
    value="input",
    filter="filters",
)
conv2d_backprop_input = respelled(
    spatial.conv2d_transpose,
    "input_sizes filter out_backprop strides padding use_cudnn_on_gpu data_format dilations name filters",
    input_sizes="output_shape",
    filter="filters",
    out_backprop="input",
)
pool = respelled(
    pooling.pool,
    "input window_shape pooling_type padding dilation_rate strides name data_format",
    dilation_rate="dilations",
)
max_pool_with_argmax = respelled(
    pooling.max_pool_with_argmax,
    "input ksize strides padding data_format Targmax name output_dtype include_batch_in_index",
    Targmax="output_dtype",
)
dilation2d, erosion2d = (
    functools.partial(
        respelled(
            function,
            f"{first} strides rates padding name filters dilations",
            filter="filters",
            kernel="filters",
            rates="dilations",
        ),
        data_format="NHWC",
    )
    for function, first in ((pooling.dilation2d, "input filter"), (pooling.erosion2d, "value kernel"))
)
batch_norm_with_global_normalization = respelled(
    normalization.batch_norm_with_global_normalization,
    "t m v beta gamma variance_epsilon scale_after_normalization name",
    t="input",
    m="mean",
    v="variance",
)
sufficient_statistics = respelled(
    normalization.sufficient_statistics, "x axes shift keep_dims name", keep_dims="keepdims"
)
weighted_moments = respelled(
    normalization.weighted_moments, "x axes frequency_weights name keep_dims", keep_dims="keepdims"
)
weighted_cross_entropy_with_logits = respelled(
    losses.weighted_cross_entropy_with_logits, "labels logits pos_weight name", targets="labels"
)
multinomial = respelled(random.categorical, "logits num_samples seed name output_dtype", output_dtype="dtype")
stateless_multinomial = respelled(
    random.stateless_categorical, "logits num_samples seed output_dtype name", output_dtype="dtype"
)
poisson = respelled(distributions.poisson, "lam shape dtype seed name")


def _backprop_filter(
    rank: int,
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of a convolution for its filter."""
    attrs = Space.of(rank, data_format).attrs(strides, padding, dilations=dilations)
    return BY_RANK[rank].for_filter(input, filter_sizes, out_backprop, name=name, **attrs)


conv2d_backprop_filter = functools.partial(
    respelled(
        _backprop_filter,
        "rank input filter_sizes out_backprop strides padding use_cudnn_on_gpu data_format dilations name",
    ),
    2,
)
conv3d_backprop_filter = functools.partial(_backprop_filter, 3)


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`relu(x @ weights + biases)`."""
    return activations.relu(xw_plus_b(x, weights, biases), name)


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """The CTC loss of sparse labels. The blank is the last class."""
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"`labels` must be a SparseTensor, got {type(labels).__name__}")
    if (inputs is None) == (logits is None):
        raise ValueError("Give either `inputs` or `logits`")
    logits = convert(inputs if logits is None else logits)
    return ctc.ctc_loss.results(
        logits if time_major else transpose(logits, (1, 0, 2)),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


def _with_partition_strategy(loss: Any, last: str) -> Any:
    def legacy(weights: Any, *, partition_strategy: str = "mod", **others: Any) -> Any:
        if partition_strategy != "div" and isinstance(weights, list | tuple) and len(weights) > 1:
            raise NotImplementedError(f"Shards must have the `partition_strategy` 'div', got {partition_strategy!r}")
        return loss(weights, **others)

    legacy.__name__, legacy.__doc__ = loss.__name__, loss.__doc__
    order = "weights biases labels inputs num_sampled num_classes num_true sampled_values remove_accidental_hits"
    return respelled(legacy, f"{order} partition_strategy {last}")


nce_loss = _with_partition_strategy(sampled.nce_loss, "name")
sampled_softmax_loss = _with_partition_strategy(sampled.sampled_softmax_loss, "name seed")
