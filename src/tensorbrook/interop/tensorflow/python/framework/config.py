"""`tensorflow.python.framework.config`."""

from tensorbrook.lib.seeds import disable_op_determinism as disable_op_determinism
from tensorbrook.lib.seeds import enable_op_determinism as enable_op_determinism
from tensorbrook.lib.seeds import is_op_determinism_enabled as is_op_determinism_enabled
