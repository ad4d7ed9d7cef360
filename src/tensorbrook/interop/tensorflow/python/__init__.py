"""`tensorflow.python`: the private modules of TensorFlow that programs and libraries import."""
