"""`tf.compat`."""

import numbers as _numbers
from typing import TYPE_CHECKING

import numpy as _np

from tensorbrook.core.tensor_shape import dimension_at_index as dimension_at_index
from tensorbrook.core.tensor_shape import dimension_value as dimension_value
from tensorbrook.lib.text import as_bytes as as_bytes
from tensorbrook.lib.text import as_str_any as as_str_any
from tensorbrook.lib.text import as_text as as_text
from tensorbrook.lib.text import path_to_str as path_to_str

if TYPE_CHECKING:
    from tensorbrook.api.compat import v1 as v1
    from tensorbrook.api.compat import v2 as v2

as_str = as_text
bytes_or_text_types = (bytes, str)
integral_types = (_numbers.Integral, _np.integer)
real_types = (_numbers.Real, _np.integer, _np.floating)
complex_types = (_numbers.Complex, _np.number)
