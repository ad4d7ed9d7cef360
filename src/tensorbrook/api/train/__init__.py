"""`tf.train`."""

from tensorbrook.api.train import experimental as experimental
from tensorbrook.lib.averages import ExponentialMovingAverage as ExponentialMovingAverage
from tensorbrook.saving.checkpoints.checkpoint import Checkpoint as Checkpoint
from tensorbrook.saving.checkpoints.checkpoint import CheckpointOptions as CheckpointOptions
from tensorbrook.saving.checkpoints.checkpoint import TrackableView as TrackableView
from tensorbrook.saving.checkpoints.inspection import list_variables as list_variables
from tensorbrook.saving.checkpoints.inspection import load_checkpoint as load_checkpoint
from tensorbrook.saving.checkpoints.inspection import load_variable as load_variable
from tensorbrook.saving.checkpoints.manager import CheckpointManager as CheckpointManager
from tensorbrook.saving.checkpoints.state import checkpoints_iterator as checkpoints_iterator
from tensorbrook.saving.checkpoints.state import get_checkpoint_state as get_checkpoint_state
from tensorbrook.saving.checkpoints.state import latest_checkpoint as latest_checkpoint
