"""`tf.debugging`: assertions about tensors."""

from typing import TYPE_CHECKING

from tensorbrook.lib.debugging import Assert as Assert
from tensorbrook.lib.debugging import assert_all_finite as assert_all_finite
from tensorbrook.lib.debugging import assert_equal as assert_equal
from tensorbrook.lib.debugging import assert_greater as assert_greater
from tensorbrook.lib.debugging import assert_greater_equal as assert_greater_equal
from tensorbrook.lib.debugging import assert_integer as assert_integer
from tensorbrook.lib.debugging import assert_less as assert_less
from tensorbrook.lib.debugging import assert_less_equal as assert_less_equal
from tensorbrook.lib.debugging import assert_near as assert_near
from tensorbrook.lib.debugging import assert_negative as assert_negative
from tensorbrook.lib.debugging import assert_non_negative as assert_non_negative
from tensorbrook.lib.debugging import assert_non_positive as assert_non_positive
from tensorbrook.lib.debugging import assert_none_equal as assert_none_equal
from tensorbrook.lib.debugging import assert_positive as assert_positive
from tensorbrook.lib.debugging import assert_rank as assert_rank
from tensorbrook.lib.debugging import assert_rank_at_least as assert_rank_at_least
from tensorbrook.lib.debugging import assert_rank_in as assert_rank_in
from tensorbrook.lib.debugging import assert_same_float_dtype as assert_same_float_dtype
from tensorbrook.lib.debugging import assert_scalar as assert_scalar
from tensorbrook.lib.debugging import assert_shapes as assert_shapes
from tensorbrook.lib.debugging import assert_type as assert_type
from tensorbrook.lib.debugging import check_numerics as check_numerics
from tensorbrook.lib.debugging import is_numeric_tensor as is_numeric_tensor

if TYPE_CHECKING:
    from tensorbrook.lib.debugging import assert_proper_iterable as assert_proper_iterable
    from tensorbrook.lib.diagnostics import disable_check_numerics as disable_check_numerics
    from tensorbrook.lib.diagnostics import disable_traceback_filtering as disable_traceback_filtering
    from tensorbrook.lib.diagnostics import enable_check_numerics as enable_check_numerics
    from tensorbrook.lib.diagnostics import enable_traceback_filtering as enable_traceback_filtering
    from tensorbrook.lib.diagnostics import get_log_device_placement as get_log_device_placement
    from tensorbrook.lib.diagnostics import is_traceback_filtering_enabled as is_traceback_filtering_enabled
    from tensorbrook.lib.diagnostics import set_log_device_placement as set_log_device_placement
