"""`tf.compat.v1.saved_model.tag_constants`."""

from tensorbrook.saving.models.constants import GPU as GPU
from tensorbrook.saving.models.constants import SERVING as SERVING
from tensorbrook.saving.models.constants import TPU as TPU
from tensorbrook.saving.models.constants import TRAINING as TRAINING
