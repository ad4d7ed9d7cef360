"""`tf.train.experimental`."""

from tensorbrook.saving.checkpoints.checkpoint import PythonState as PythonState
