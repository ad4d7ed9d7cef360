"""`tf.compat.v1.initializers`."""

from tensorbrook.graphs import initializers as _all
from tensorbrook.graphs import scopes as _scopes
from tensorbrook.graphs.initializers import he_normal as he_normal
from tensorbrook.graphs.initializers import he_uniform as he_uniform
from tensorbrook.graphs.initializers import lecun_normal as lecun_normal
from tensorbrook.graphs.initializers import lecun_uniform as lecun_uniform
from tensorbrook.graphs.scopes import tables_initializer as tables_initializer

constant, ones, zeros = _all.constant_initializer, _all.ones_initializer, _all.zeros_initializer
random_normal, random_uniform = _all.random_normal_initializer, _all.random_uniform_initializer
truncated_normal, variance_scaling = _all.truncated_normal_initializer, _all.variance_scaling_initializer
glorot_normal, glorot_uniform = _all.glorot_normal_initializer, _all.glorot_uniform_initializer
identity, orthogonal = _all.identity_initializer, _all.orthogonal_initializer
uniform_unit_scaling = _all.uniform_unit_scaling_initializer
global_variables, local_variables = _scopes.global_variables_initializer, _scopes.local_variables_initializer
variables = _scopes.variables_initializer
