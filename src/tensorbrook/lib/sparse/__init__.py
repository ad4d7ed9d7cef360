"""Sparse tensors, and the functions of `tf.sparse` and `tf.sets`."""

from tensorbrook.lib.sparse import overloads as overloads  # so that they are there as soon as the class is
