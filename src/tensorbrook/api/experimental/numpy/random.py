"""`tf.experimental.numpy.random`."""

from tensorbrook.lib.numpy.random import rand as rand
from tensorbrook.lib.numpy.random import randn as randn
from tensorbrook.lib.numpy.random import seed as seed
from tensorbrook.lib.numpy.random import standard_normal as standard_normal
from tensorbrook.lib.numpy.random import uniform as uniform
