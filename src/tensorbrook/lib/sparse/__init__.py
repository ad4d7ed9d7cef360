"""Sparse tensors, and the functions of `tf.sparse` and `tf.sets`."""
