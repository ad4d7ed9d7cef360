"""`tf.xla`."""

from tensorbrook.api.xla import experimental as experimental
