"""`tf.function`: tracing Python functions for each kind of argument, and calling the traces."""
