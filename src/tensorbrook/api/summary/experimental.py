"""`tf.summary.experimental`."""

from tensorbrook.lib.summary.writers import get_step as get_step
from tensorbrook.lib.summary.writers import set_step as set_step
from tensorbrook.lib.summary.writers import summary_scope as summary_scope
from tensorbrook.lib.summary.writers import write_raw_pb as write_raw_pb
