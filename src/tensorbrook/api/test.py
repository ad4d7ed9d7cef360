"""The `tf.test` namespace."""

from tensorbrook.lib.gradient_checker import compute_gradient as compute_gradient
