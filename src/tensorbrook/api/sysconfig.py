"""`tf.sysconfig`."""

from tensorbrook.lib.platform import get_build_info as get_build_info
