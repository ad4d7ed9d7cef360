"""`tf.compat.v1.linalg`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy import l2_normalize as l2_normalize
from tensorbrook.graphs.legacy import norm as norm

if TYPE_CHECKING:
    from tensorbrook.api.linalg import *  # noqa: F403
