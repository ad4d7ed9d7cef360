"""`tf.xla.experimental`."""

from tensorbrook.lib.xla import compile_ as _compile
from tensorbrook.lib.xla import jit_scope as jit_scope

compile = _compile
