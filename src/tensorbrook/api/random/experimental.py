"""`tf.random.experimental`."""

from tensorbrook.lib import random as _random
from tensorbrook.lib.distributions import index_shuffle as index_shuffle
from tensorbrook.lib.distributions import stateless_shuffle as stateless_shuffle
from tensorbrook.lib.generator import Generator as Generator
from tensorbrook.lib.generator import create_rng_state as create_rng_state
from tensorbrook.lib.generator import get_global_generator as get_global_generator
from tensorbrook.lib.generator import set_global_generator as set_global_generator
from tensorbrook.lib.random import Algorithm as Algorithm

stateless_fold_in, stateless_split = _random.fold_in, _random.split
