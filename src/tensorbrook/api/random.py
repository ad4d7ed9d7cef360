"""`tf.random`: random tensors and their seeds."""

from tensorbrook.lib.random import categorical as categorical
from tensorbrook.lib.random import fold_in as fold_in
from tensorbrook.lib.random import normal as normal
from tensorbrook.lib.random import shuffle as shuffle
from tensorbrook.lib.random import split as split
from tensorbrook.lib.random import stateless_categorical as stateless_categorical
from tensorbrook.lib.random import stateless_normal as stateless_normal
from tensorbrook.lib.random import stateless_truncated_normal as stateless_truncated_normal
from tensorbrook.lib.random import stateless_uniform as stateless_uniform
from tensorbrook.lib.random import truncated_normal as truncated_normal
from tensorbrook.lib.random import uniform as uniform
from tensorbrook.lib.seeds import set_seed as set_seed
