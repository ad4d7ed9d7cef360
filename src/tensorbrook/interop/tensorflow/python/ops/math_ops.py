"""`tensorflow.python.ops.math_ops`."""

from tensorbrook.api import cast as cast
from tensorbrook.api import matmul as matmul
from tensorbrook.api.math import *  # noqa: F403
from tensorbrook.api.math import is_nan as is_nan
