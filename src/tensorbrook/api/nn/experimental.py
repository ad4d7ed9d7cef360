"""`tf.nn.experimental`."""

from tensorbrook.lib.random import general_dropout as general_dropout
from tensorbrook.lib.random import stateless_dropout as stateless_dropout
