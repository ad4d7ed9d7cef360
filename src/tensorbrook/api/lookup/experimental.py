"""`tf.lookup.experimental`."""

from tensorbrook.lib.lookup.mutable import DenseHashTable as DenseHashTable
from tensorbrook.lib.lookup.mutable import MutableHashTable as MutableHashTable
