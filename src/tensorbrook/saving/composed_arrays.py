"""More of `composed`: TensorFlow's ops on segments, counts and blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, creation, indexing, partitions, quantization, rearranging, sorting
from tensorbrook.lib.indexing import unsorted_segment_sum
from tensorbrook.lib.math import counting, segments
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops import partitions as partition_ops
from tensorbrook.ops import ranking
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.segments import dense_bincount


def _bucketize(input: Tensor, *, boundaries: Sequence[float]) -> Tensor:
    if list(boundaries) != sorted(boundaries):
        raise InvalidArgumentError(None, None, f"Bucketize: the boundaries must be sorted, got {list(boundaries)}")
    compared = dtypes.float64 if input.dtype is dtypes.float64 else dtypes.float32
    edges, values = cast(convert(list(boundaries), dtypes.float32), compared), cast(input, compared)
    return arrays.reshape(sorting.searchsorted(edges, arrays.reshape(values, [-1]), "right"), shape_of(input))


def _nth_element(input: Tensor, n: Tensor, *, reverse: bool) -> Tensor:
    return ranking.top_k.results(input, n + 1 if reverse else shape_of(input)[-1] - n)[0][..., -1]


def _unique_along(x: Tensor, axis: Any, *, out_idx: DType) -> Sequence[Tensor]:
    return partition_ops.unique_with_counts.results(x, axis, out_idx=out_idx)


def _with_range(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands, num_bits, narrow_range: function(*operands, num_bits, narrow_range)


def _with_fixed_range(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands, min, max, num_bits, narrow_range: function(*operands, min, max, num_bits, narrow_range)


def _round_trip(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands, signed_input, num_bits, range_given, round_mode, narrow_range, axis: function(
        *operands, signed_input, num_bits, range_given, round_mode, None, narrow_range, None if axis == -1 else axis
    )


def _with_policy(function: Callable[..., Tensor]) -> Callable[..., Any]:
    """Our op has no `bad_indices_policy`, but the public function has."""
    return lambda *operands, bad_indices_policy: (
        function(*operands, bad_indices_policy=bad_indices_policy) if bad_indices_policy else NotImplemented
    )


def _approx_top_k(
    input: Tensor,
    *,
    k: int,
    reduction_dimension: int,
    recall_target: float,
    is_max_k: bool,
    reduction_input_size_override: int,
    aggregate_to_topk: bool,
) -> Any:
    function = sorting.approx_max_k if is_max_k else sorting.approx_min_k
    return function(input, k, reduction_dimension, recall_target, reduction_input_size_override, aggregate_to_topk)


COMPOSED_ARRAYS: dict[str, Callable[..., Any]] = {
    "ApproxTopK": _approx_top_k,
    "ApproximateEqual": lambda x, y, *, tolerance: abs(x - y) < tolerance,
    "BatchToSpace": lambda input, crops, *, block_size: rearranging.batch_to_space(input, block_size, crops),
    "BatchToSpaceND": rearranging.batch_to_space,
    "Bincount": lambda arr, size, weights: dense_bincount(
        arrays.reshape(arr, [-1]), size, arrays.reshape(weights, [-1])
    ),
    "Bucketize": _bucketize,
    "DepthToSpace": lambda x, *, block_size, data_format: rearranging.depth_to_space(x, block_size, data_format),
    "DynamicStitch": partitions.dynamic_stitch,
    "Empty": lambda shape, *, dtype, init: creation.zeros(shape, dtype),
    "FakeQuantWithMinMaxArgs": _with_fixed_range(quantization.fake_quant_with_min_max_args),
    "FakeQuantWithMinMaxArgsGradient": _with_fixed_range(quantization.fake_quant_with_min_max_args_gradient),
    "FakeQuantWithMinMaxVars": _with_range(quantization.fake_quant_with_min_max_vars),
    "FakeQuantWithMinMaxVarsGradient": _with_range(quantization.fake_quant_with_min_max_vars_gradient),
    "FakeQuantWithMinMaxVarsPerChannel": _with_range(quantization.fake_quant_with_min_max_vars_per_channel),
    "FakeQuantWithMinMaxVarsPerChannelGradient": _with_range(
        quantization.fake_quant_with_min_max_vars_per_channel_gradient
    ),
    "GatherNd": _with_policy(indexing.gather_nd),
    "GuaranteeConst": arrays.identity,
    "HistogramFixedWidth": lambda x, ends, nbins, *, dtype: counting.histogram_fixed_width(x, ends, nbins, dtype),
    "NthElement": _nth_element,
    "ParallelDynamicStitch": partitions.dynamic_stitch,
    "QuantizeAndDequantizeV2": _round_trip(quantization.quantize_and_dequantize),
    "QuantizeAndDequantizeV4": _round_trip(quantization.quantize_and_dequantize_v2),
    "ReverseSequence": lambda x, lengths, *, seq_dim, batch_dim: rearranging.reverse_sequence(
        x, lengths, seq_dim, batch_dim
    ),
    "ScatterNd": _with_policy(indexing.scatter_nd),
    "SegmentMax": segments.segment_max,
    "SegmentMean": segments.segment_mean,
    "SegmentMin": segments.segment_min,
    "SegmentProd": segments.segment_prod,
    "SegmentSum": segments.segment_sum,
    "SegmentMaxV2": segments.unsorted_segment_max,
    "SegmentMinV2": segments.unsorted_segment_min,
    "SegmentProdV2": segments.unsorted_segment_prod,
    "SegmentSumV2": unsorted_segment_sum,
    "SpaceToBatch": lambda x, paddings, *, block_size: rearranging.space_to_batch(x, [block_size] * 2, paddings),
    "SpaceToBatchND": rearranging.space_to_batch,
    "SpaceToDepth": lambda x, *, block_size, data_format: rearranging.space_to_depth(x, block_size, data_format),
    "TensorScatterAdd": _with_policy(indexing.tensor_scatter_nd_add),
    "TensorScatterMax": _with_policy(indexing.tensor_scatter_nd_max),
    "TensorScatterMin": _with_policy(indexing.tensor_scatter_nd_min),
    "TensorScatterSub": _with_policy(indexing.tensor_scatter_nd_sub),
    "UniqueV2": _unique_along,
    "UniqueWithCounts": lambda x, *, out_idx: _unique_along(x, (), out_idx=out_idx),
    "UnravelIndex": rearranging.unravel_index,
}
