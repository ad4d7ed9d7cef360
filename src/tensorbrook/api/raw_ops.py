"""`tf.raw_ops`: a function for each op, made when it is first asked for."""

from tensorbrook.graphs.raw_ops import function_for as __getattr__  # noqa: F401
from tensorbrook.graphs.raw_ops import names as __dir__  # noqa: F401
