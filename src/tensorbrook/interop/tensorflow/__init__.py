"""TensorFlow's private modules that programs and libraries import all the same, each under its path there."""
