"""`tf.compat.v1.math`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy import argmax as argmax
from tensorbrook.graphs.legacy import argmin as argmin
from tensorbrook.graphs.legacy import confusion_matrix as confusion_matrix
from tensorbrook.graphs.legacy import count_nonzero as count_nonzero
from tensorbrook.graphs.legacy import in_top_k as in_top_k
from tensorbrook.graphs.legacy import l2_normalize as l2_normalize
from tensorbrook.graphs.legacy import log_softmax as log_softmax
from tensorbrook.graphs.legacy import reduce_all as reduce_all
from tensorbrook.graphs.legacy import reduce_any as reduce_any
from tensorbrook.graphs.legacy import reduce_logsumexp as reduce_logsumexp
from tensorbrook.graphs.legacy import reduce_max as reduce_max
from tensorbrook.graphs.legacy import reduce_mean as reduce_mean
from tensorbrook.graphs.legacy import reduce_min as reduce_min
from tensorbrook.graphs.legacy import reduce_prod as reduce_prod
from tensorbrook.graphs.legacy import reduce_sum as reduce_sum
from tensorbrook.graphs.legacy import softmax as softmax

if TYPE_CHECKING:
    from tensorbrook.api.math import *  # noqa: F403
