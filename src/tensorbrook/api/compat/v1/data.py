"""`tf.compat.v1.data`."""

from typing import TYPE_CHECKING

from tensorbrook.data import legacy as _legacy
from tensorbrook.data.legacy import get_output_classes as get_output_classes
from tensorbrook.data.legacy import get_output_shapes as get_output_shapes
from tensorbrook.data.legacy import get_output_types as get_output_types
from tensorbrook.data.legacy import make_initializable_iterator as make_initializable_iterator
from tensorbrook.data.legacy import make_one_shot_iterator as make_one_shot_iterator

if TYPE_CHECKING:
    from tensorbrook.api.data import *  # noqa: F403

Iterator = _legacy.SessionIterator  # type: ignore[misc]
