"""`tf.compat.v1.strings`."""

from typing import TYPE_CHECKING

from tensorbrook.lib.strings.legacy import length as length
from tensorbrook.lib.strings.legacy import reduce_join as reduce_join
from tensorbrook.lib.strings.legacy import split as split
from tensorbrook.lib.strings.legacy import substr as substr
from tensorbrook.lib.strings.legacy import to_hash_bucket as to_hash_bucket
from tensorbrook.lib.strings.legacy import to_number as to_number

if TYPE_CHECKING:
    from tensorbrook.api.strings import *  # type: ignore[assignment]  # noqa: F403
