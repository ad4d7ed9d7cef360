"""`tf.compat.v1.train`."""

from tensorbrook.graphs.optimizers import AdamOptimizer as AdamOptimizer
from tensorbrook.graphs.optimizers import GradientDescentOptimizer as GradientDescentOptimizer
from tensorbrook.graphs.optimizers import MomentumOptimizer as MomentumOptimizer
from tensorbrook.graphs.optimizers import Optimizer as Optimizer
from tensorbrook.graphs.optimizers import create_global_step as create_global_step
from tensorbrook.graphs.optimizers import get_global_step as get_global_step
from tensorbrook.graphs.optimizers import get_or_create_global_step as get_or_create_global_step
