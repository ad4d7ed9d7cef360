"""The functions and operators of `tf.linalg`, beyond plain products."""
