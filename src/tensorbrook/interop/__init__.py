"""Stands in for TensorFlow towards code that was written for it."""

from tensorbrook.interop.alias import install_as_tensorflow

__all__ = ["install_as_tensorflow"]
