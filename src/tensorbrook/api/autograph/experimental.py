"""`tf.autograph.experimental`."""

from tensorbrook.function.autograph.interface import Feature as Feature
from tensorbrook.function.autograph.interface import do_not_convert as do_not_convert
from tensorbrook.function.autograph.staged_loop import set_loop_options as set_loop_options
