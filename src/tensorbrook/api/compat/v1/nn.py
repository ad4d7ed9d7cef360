"""`tf.compat.v1.nn`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy import avg_pool as avg_pool
from tensorbrook.graphs.legacy import conv2d as conv2d
from tensorbrook.graphs.legacy import dropout as dropout
from tensorbrook.graphs.legacy import embedding_lookup as embedding_lookup
from tensorbrook.graphs.legacy import in_top_k as in_top_k
from tensorbrook.graphs.legacy import l2_normalize as l2_normalize
from tensorbrook.graphs.legacy import log_softmax as log_softmax
from tensorbrook.graphs.legacy import max_pool as max_pool
from tensorbrook.graphs.legacy import moments as moments
from tensorbrook.graphs.legacy import softmax as softmax
from tensorbrook.graphs.legacy import softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits
from tensorbrook.graphs.legacy import softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2
from tensorbrook.graphs.legacy import xw_plus_b as xw_plus_b
from tensorbrook.graphs.legacy_sparse import embedding_lookup_sparse as embedding_lookup_sparse
from tensorbrook.graphs.legacy_sparse import safe_embedding_lookup_sparse as safe_embedding_lookup_sparse

if TYPE_CHECKING:
    from tensorbrook.api.nn import *  # type: ignore[assignment]  # noqa: F403
