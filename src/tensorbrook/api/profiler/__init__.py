"""`tf.profiler`."""

from tensorbrook.api.profiler import experimental as experimental
