"""`tf.compat.v1.saved_model`."""

from typing import TYPE_CHECKING

from tensorbrook.api.compat.v1.saved_model import loader as loader
from tensorbrook.api.compat.v1.saved_model import signature_constants as signature_constants
from tensorbrook.api.compat.v1.saved_model import tag_constants as tag_constants
from tensorbrook.api.compat.v1.saved_model.loader import load as load
from tensorbrook.api.compat.v1.saved_model.loader import maybe_saved_model_directory as maybe_saved_model_directory
from tensorbrook.saving.models import loading as _loading

if TYPE_CHECKING:
    from tensorbrook.api.saved_model import *  # type: ignore[assignment]  # noqa: F403

load_v2 = _loading.load
