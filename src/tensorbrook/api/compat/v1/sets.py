"""`tf.compat.v1.sets`."""

from tensorbrook.lib.sparse.sets import difference as difference
from tensorbrook.lib.sparse.sets import intersection as intersection
from tensorbrook.lib.sparse.sets import size as size
from tensorbrook.lib.sparse.sets import union as union

set_difference, set_intersection, set_size, set_union = difference, intersection, size, union
