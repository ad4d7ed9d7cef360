"""`tf.sets`."""

from tensorbrook.lib.sparse.sets import difference as difference
from tensorbrook.lib.sparse.sets import intersection as intersection
from tensorbrook.lib.sparse.sets import size as size
from tensorbrook.lib.sparse.sets import union as union
