"""`tf.types`."""

from tensorbrook.api.types import experimental as experimental
