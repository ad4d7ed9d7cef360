"""`tf.function`: tracing Python functions for each kind of argument, and calling the traces."""

from tensorbrook.function import heavy_ops as heavy_ops  # importing it installs the compiled kernels
