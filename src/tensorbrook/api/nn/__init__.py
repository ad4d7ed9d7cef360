"""`tf.nn`: the parts of neural networks."""

from typing import TYPE_CHECKING

from tensorbrook.lib.activations import crelu as crelu
from tensorbrook.lib.activations import elu as elu
from tensorbrook.lib.activations import gelu as gelu
from tensorbrook.lib.activations import leaky_relu as leaky_relu
from tensorbrook.lib.activations import log_softmax as log_softmax
from tensorbrook.lib.activations import relu as relu
from tensorbrook.lib.activations import relu6 as relu6
from tensorbrook.lib.activations import selu as selu
from tensorbrook.lib.activations import silu as silu
from tensorbrook.lib.activations import softmax as softmax
from tensorbrook.lib.activations import softsign as softsign
from tensorbrook.lib.layers import batch_normalization as batch_normalization
from tensorbrook.lib.layers import bias_add as bias_add
from tensorbrook.lib.layers import embedding_lookup as embedding_lookup
from tensorbrook.lib.layers import moments as moments
from tensorbrook.lib.losses import in_top_k as in_top_k
from tensorbrook.lib.losses import l2_loss as l2_loss
from tensorbrook.lib.losses import sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits
from tensorbrook.lib.losses import softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits
from tensorbrook.lib.losses import sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits
from tensorbrook.lib.losses import weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits
from tensorbrook.lib.math.arithmetic import softplus as softplus
from tensorbrook.lib.math.elementwise import sigmoid as sigmoid
from tensorbrook.lib.math.elementwise import tanh as tanh
from tensorbrook.lib.math.norms import l2_normalize as l2_normalize
from tensorbrook.lib.math.ordering import top_k as top_k
from tensorbrook.lib.math.reductions import zero_fraction as zero_fraction
from tensorbrook.lib.random import dropout as dropout

if TYPE_CHECKING:
    from tensorbrook.api.nn import experimental as experimental
    from tensorbrook.lib.ctc import collapse_repeated as collapse_repeated
    from tensorbrook.lib.ctc import ctc_beam_search_decoder as ctc_beam_search_decoder
    from tensorbrook.lib.ctc import ctc_greedy_decoder as ctc_greedy_decoder
    from tensorbrook.lib.ctc import ctc_loss as ctc_loss
    from tensorbrook.lib.ctc import ctc_unique_labels as ctc_unique_labels
    from tensorbrook.lib.fractional import fractional_avg_pool as fractional_avg_pool
    from tensorbrook.lib.fractional import fractional_max_pool as fractional_max_pool
    from tensorbrook.lib.normalization import (
        batch_norm_with_global_normalization as batch_norm_with_global_normalization,
    )
    from tensorbrook.lib.normalization import local_response_normalization as local_response_normalization
    from tensorbrook.lib.normalization import local_response_normalization as lrn  # noqa: F401
    from tensorbrook.lib.normalization import normalize_moments as normalize_moments
    from tensorbrook.lib.normalization import sufficient_statistics as sufficient_statistics
    from tensorbrook.lib.normalization import weighted_moments as weighted_moments
    from tensorbrook.lib.objectives import compute_average_loss as compute_average_loss
    from tensorbrook.lib.objectives import isotonic_regression as isotonic_regression
    from tensorbrook.lib.objectives import log_poisson_loss as log_poisson_loss
    from tensorbrook.lib.objectives import scale_regularization_loss as scale_regularization_loss
    from tensorbrook.lib.pooling import avg_pool as avg_pool
    from tensorbrook.lib.pooling import avg_pool1d as avg_pool1d
    from tensorbrook.lib.pooling import avg_pool2d as avg_pool2d
    from tensorbrook.lib.pooling import avg_pool3d as avg_pool3d
    from tensorbrook.lib.pooling import dilation2d as dilation2d
    from tensorbrook.lib.pooling import erosion2d as erosion2d
    from tensorbrook.lib.pooling import max_pool as max_pool
    from tensorbrook.lib.pooling import max_pool1d as max_pool1d
    from tensorbrook.lib.pooling import max_pool2d as max_pool2d
    from tensorbrook.lib.pooling import max_pool3d as max_pool3d
    from tensorbrook.lib.pooling import max_pool_with_argmax as max_pool_with_argmax
    from tensorbrook.lib.pooling import pool as pool
    from tensorbrook.lib.pooling import with_space_to_batch as with_space_to_batch
    from tensorbrook.lib.rearranging import depth_to_space as depth_to_space
    from tensorbrook.lib.rearranging import space_to_batch as space_to_batch
    from tensorbrook.lib.rearranging import space_to_depth as space_to_depth
    from tensorbrook.lib.sampled import all_candidate_sampler as all_candidate_sampler
    from tensorbrook.lib.sampled import compute_accidental_hits as compute_accidental_hits
    from tensorbrook.lib.sampled import fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler
    from tensorbrook.lib.sampled import learned_unigram_candidate_sampler as learned_unigram_candidate_sampler
    from tensorbrook.lib.sampled import nce_loss as nce_loss
    from tensorbrook.lib.sampled import sampled_softmax_loss as sampled_softmax_loss
    from tensorbrook.lib.sorting import approx_max_k as approx_max_k
    from tensorbrook.lib.sorting import approx_min_k as approx_min_k
    from tensorbrook.lib.sparse.embeddings import embedding_lookup_sparse as embedding_lookup_sparse
    from tensorbrook.lib.sparse.embeddings import safe_embedding_lookup_sparse as safe_embedding_lookup_sparse
    from tensorbrook.lib.spatial import atrous_conv2d as atrous_conv2d
    from tensorbrook.lib.spatial import atrous_conv2d_transpose as atrous_conv2d_transpose
    from tensorbrook.lib.spatial import conv1d as conv1d
    from tensorbrook.lib.spatial import conv1d_transpose as conv1d_transpose
    from tensorbrook.lib.spatial import conv2d as conv2d
    from tensorbrook.lib.spatial import conv2d_transpose as conv2d_transpose
    from tensorbrook.lib.spatial import conv3d as conv3d
    from tensorbrook.lib.spatial import conv3d_transpose as conv3d_transpose
    from tensorbrook.lib.spatial import conv_transpose as conv_transpose
    from tensorbrook.lib.spatial import convolution as convolution
    from tensorbrook.lib.spatial import depthwise_conv2d as depthwise_conv2d
    from tensorbrook.lib.spatial import depthwise_conv2d_backprop_filter as depthwise_conv2d_backprop_filter
    from tensorbrook.lib.spatial import depthwise_conv2d_backprop_input as depthwise_conv2d_backprop_input
    from tensorbrook.lib.spatial import separable_conv2d as separable_conv2d


swish = silu
