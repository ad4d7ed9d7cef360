"""`tf.compat.v1.saved_model.loader`."""

from tensorbrook.graphs.saved_models import load as load
from tensorbrook.saving.models import files as _files

maybe_saved_model_directory = _files.contains_saved_model
