"""`tf.version`."""

VERSION = "2.22.0"  # of the TensorFlow API, since scripts parse it
