"""`tf.saved_model.experimental`."""

from typing import TYPE_CHECKING

from tensorbrook.lib.resources import TrackableResource as TrackableResource

if TYPE_CHECKING:
    from tensorbrook.saving.export.fingerprint import Fingerprint as Fingerprint
    from tensorbrook.saving.export.fingerprint import read_fingerprint as read_fingerprint
    from tensorbrook.saving.export.options import VariablePolicy as VariablePolicy
