"""`tf.saved_model`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.api.saved_model import experimental as experimental
    from tensorbrook.lib.resources import Asset as Asset
    from tensorbrook.saving.export.options import SaveOptions as SaveOptions
    from tensorbrook.saving.export.save import save as save
