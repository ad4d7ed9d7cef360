"""`tf.compat.v1.spectral`: the old name of `tf.signal`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.api.signal import *  # noqa: F403
