"""The functions of `tf.math`, and the top-level ones like them."""
