"""What `import tensorflow` finds in a process that inherited `sys.path` from one with the alias installed."""

import sys

import tensorbrook
from tensorbrook.interop import install_as_tensorflow

sys.modules[__name__] = tensorbrook
install_as_tensorflow()
