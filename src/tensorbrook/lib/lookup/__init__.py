"""The tables of `tf.lookup`."""
