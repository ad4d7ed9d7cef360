"""`tf.compat.v1.debugging`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy_control import assert_all_finite as assert_all_finite
from tensorbrook.graphs.legacy_control import assert_equal as assert_equal
from tensorbrook.graphs.legacy_control import assert_greater as assert_greater
from tensorbrook.graphs.legacy_control import assert_greater_equal as assert_greater_equal
from tensorbrook.graphs.legacy_control import assert_less as assert_less
from tensorbrook.graphs.legacy_control import assert_less_equal as assert_less_equal
from tensorbrook.graphs.legacy_control import assert_near as assert_near
from tensorbrook.graphs.legacy_control import assert_negative as assert_negative
from tensorbrook.graphs.legacy_control import assert_non_negative as assert_non_negative
from tensorbrook.graphs.legacy_control import assert_non_positive as assert_non_positive
from tensorbrook.graphs.legacy_control import assert_none_equal as assert_none_equal
from tensorbrook.graphs.legacy_control import assert_positive as assert_positive
from tensorbrook.graphs.legacy_control import assert_rank as assert_rank
from tensorbrook.graphs.legacy_control import assert_rank_at_least as assert_rank_at_least
from tensorbrook.graphs.legacy_control import assert_rank_in as assert_rank_in
from tensorbrook.graphs.legacy_control import assert_scalar as assert_scalar

if TYPE_CHECKING:
    from tensorbrook.api.debugging import *  # noqa: F403
