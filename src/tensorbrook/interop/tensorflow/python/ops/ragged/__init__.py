"""`tensorflow.python.ops.ragged`."""
