"""TensorFlow 2 as a small pure-Python package with its own compiler: `import tensorbrook as tf`."""

# This comes after the subpackages have become attributes, so `function` here is the decorator, not the subpackage.
from tensorbrook.api import *  # noqa: F403
from tensorbrook.interop import install_as_tensorflow as install_as_tensorflow

__version__ = "2.22.0"  # of the TensorFlow API, since scripts parse it
