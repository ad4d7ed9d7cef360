"""`tf.linalg.experimental`."""

from tensorbrook.lib.linalg.iterative import conjugate_gradient as conjugate_gradient
