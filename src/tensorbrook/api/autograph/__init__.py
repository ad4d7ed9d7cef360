"""`tf.autograph`."""

from tensorbrook.api.autograph import experimental as experimental
from tensorbrook.function.autograph.interface import set_verbosity as set_verbosity
from tensorbrook.function.autograph.interface import to_code as to_code
from tensorbrook.function.autograph.interface import to_graph as to_graph
