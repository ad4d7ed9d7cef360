"""`tf.version`."""

VERSION = "2.22.0"  # of the TensorFlow API, since scripts parse it
GIT_VERSION = "tensorbrook"  # there is no commit of TensorFlow to name
