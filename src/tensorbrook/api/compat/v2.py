"""`tf.compat.v2`."""

from typing import TYPE_CHECKING

from tensorbrook.api.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from tensorbrook.api import *  # noqa: F403
