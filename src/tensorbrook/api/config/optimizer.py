"""`tf.config.optimizer`."""

from tensorbrook.lib.settings import get_experimental_options as get_experimental_options
from tensorbrook.lib.settings import get_jit as get_jit
from tensorbrook.lib.settings import set_experimental_options as set_experimental_options
from tensorbrook.lib.settings import set_jit as set_jit
