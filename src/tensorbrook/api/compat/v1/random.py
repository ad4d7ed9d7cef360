"""`tf.compat.v1.random`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy_nn import multinomial as multinomial
from tensorbrook.graphs.legacy_nn import poisson as poisson
from tensorbrook.graphs.legacy_nn import stateless_multinomial as stateless_multinomial
from tensorbrook.lib import seeds as _seeds
from tensorbrook.lib.seeds import get_seed as get_seed

if TYPE_CHECKING:
    from tensorbrook.api.random import *  # noqa: F403

set_random_seed = _seeds.set_seed
