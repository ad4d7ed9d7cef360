"""`tf.compat.v1.nn`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy import avg_pool as avg_pool
from tensorbrook.graphs.legacy import conv1d as conv1d
from tensorbrook.graphs.legacy import conv2d as conv2d
from tensorbrook.graphs.legacy import conv2d_transpose as conv2d_transpose
from tensorbrook.graphs.legacy import convolution as convolution
from tensorbrook.graphs.legacy import crelu as crelu
from tensorbrook.graphs.legacy import depth_to_space as depth_to_space
from tensorbrook.graphs.legacy import depthwise_conv2d as depthwise_conv2d
from tensorbrook.graphs.legacy import dropout as dropout
from tensorbrook.graphs.legacy import embedding_lookup as embedding_lookup
from tensorbrook.graphs.legacy import in_top_k as in_top_k
from tensorbrook.graphs.legacy import l2_normalize as l2_normalize
from tensorbrook.graphs.legacy import log_softmax as log_softmax
from tensorbrook.graphs.legacy import max_pool as max_pool
from tensorbrook.graphs.legacy import moments as moments
from tensorbrook.graphs.legacy import separable_conv2d as separable_conv2d
from tensorbrook.graphs.legacy import softmax as softmax
from tensorbrook.graphs.legacy import softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits
from tensorbrook.graphs.legacy import softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2
from tensorbrook.graphs.legacy import space_to_batch as space_to_batch
from tensorbrook.graphs.legacy import space_to_depth as space_to_depth
from tensorbrook.graphs.legacy import xw_plus_b as xw_plus_b
from tensorbrook.graphs.legacy_nn import batch_norm_with_global_normalization as batch_norm_with_global_normalization
from tensorbrook.graphs.legacy_nn import conv2d_backprop_filter as conv2d_backprop_filter
from tensorbrook.graphs.legacy_nn import conv2d_backprop_input as conv2d_backprop_input
from tensorbrook.graphs.legacy_nn import conv3d as conv3d
from tensorbrook.graphs.legacy_nn import conv3d_backprop_filter as conv3d_backprop_filter
from tensorbrook.graphs.legacy_nn import conv3d_transpose as conv3d_transpose
from tensorbrook.graphs.legacy_nn import ctc_loss as ctc_loss
from tensorbrook.graphs.legacy_nn import dilation2d as dilation2d
from tensorbrook.graphs.legacy_nn import erosion2d as erosion2d
from tensorbrook.graphs.legacy_nn import max_pool_with_argmax as max_pool_with_argmax
from tensorbrook.graphs.legacy_nn import nce_loss as nce_loss
from tensorbrook.graphs.legacy_nn import pool as pool
from tensorbrook.graphs.legacy_nn import relu_layer as relu_layer
from tensorbrook.graphs.legacy_nn import sampled_softmax_loss as sampled_softmax_loss
from tensorbrook.graphs.legacy_nn import sufficient_statistics as sufficient_statistics
from tensorbrook.graphs.legacy_nn import weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits
from tensorbrook.graphs.legacy_nn import weighted_moments as weighted_moments
from tensorbrook.graphs.legacy_sparse import embedding_lookup_sparse as embedding_lookup_sparse
from tensorbrook.graphs.legacy_sparse import safe_embedding_lookup_sparse as safe_embedding_lookup_sparse
from tensorbrook.lib import ctc as _ctc
from tensorbrook.lib import fractional as _fractional
from tensorbrook.lib import pooling as _pooling
from tensorbrook.lib import spatial as _spatial
from tensorbrook.lib.normalization import fused_batch_norm as fused_batch_norm
from tensorbrook.lib.sampled import log_uniform_candidate_sampler as log_uniform_candidate_sampler
from tensorbrook.lib.sampled import uniform_candidate_sampler as uniform_candidate_sampler

if TYPE_CHECKING:
    from tensorbrook.api.nn import *  # type: ignore[assignment]  # noqa: F403

avg_pool2d = avg_pool
avg_pool_v2, max_pool_v2 = _pooling.avg_pool, _pooling.max_pool
conv3d_backprop_filter_v2 = conv3d_backprop_filter
ctc_beam_search_decoder = _ctc.merging_beam_search_decoder
ctc_beam_search_decoder_v2, ctc_loss_v2 = _ctc.ctc_beam_search_decoder, _ctc.ctc_loss
depthwise_conv2d_native = _spatial.depthwise_conv2d
depthwise_conv2d_native_backprop_filter = _spatial.depthwise_conv2d_backprop_filter
depthwise_conv2d_native_backprop_input = _spatial.depthwise_conv2d_backprop_input
fractional_avg_pool, fractional_max_pool = _fractional.avg_pool_with_seeds, _fractional.max_pool_with_seeds
