"""`tf.random`: random tensors and their seeds."""

from typing import TYPE_CHECKING

from tensorbrook.lib.random import Algorithm as Algorithm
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

if TYPE_CHECKING:
    from tensorbrook.api.random import experimental as experimental
    from tensorbrook.lib.distributions import gamma as gamma
    from tensorbrook.lib.distributions import poisson as poisson
    from tensorbrook.lib.distributions import stateless_binomial as stateless_binomial
    from tensorbrook.lib.distributions import stateless_gamma as stateless_gamma
    from tensorbrook.lib.distributions import (
        stateless_parameterized_truncated_normal as stateless_parameterized_truncated_normal,
    )
    from tensorbrook.lib.distributions import stateless_poisson as stateless_poisson
    from tensorbrook.lib.generator import Generator as Generator
    from tensorbrook.lib.generator import create_rng_state as create_rng_state
    from tensorbrook.lib.generator import get_global_generator as get_global_generator
    from tensorbrook.lib.generator import set_global_generator as set_global_generator
    from tensorbrook.lib.sampled import all_candidate_sampler as all_candidate_sampler
    from tensorbrook.lib.sampled import fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler
    from tensorbrook.lib.sampled import learned_unigram_candidate_sampler as learned_unigram_candidate_sampler
    from tensorbrook.lib.sampled import log_uniform_candidate_sampler as log_uniform_candidate_sampler
    from tensorbrook.lib.sampled import uniform_candidate_sampler as uniform_candidate_sampler
