"""`tf.bitwise`."""

from tensorbrook.lib.math.elementwise import bitwise_and as bitwise_and
from tensorbrook.lib.math.elementwise import bitwise_or as bitwise_or
from tensorbrook.lib.math.elementwise import bitwise_xor as bitwise_xor
from tensorbrook.lib.math.elementwise import invert as invert
from tensorbrook.lib.math.elementwise import left_shift as left_shift
from tensorbrook.lib.math.elementwise import right_shift as right_shift
