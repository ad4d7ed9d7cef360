"""`tf.saved_model`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.api.saved_model import experimental as experimental
    from tensorbrook.lib.resources import Asset as Asset
    from tensorbrook.saving.export.options import SaveOptions as SaveOptions
    from tensorbrook.saving.export.save import save as save
    from tensorbrook.saving.models.constants import ASSETS_DIRECTORY as ASSETS_DIRECTORY
    from tensorbrook.saving.models.constants import ASSETS_KEY as ASSETS_KEY
    from tensorbrook.saving.models.constants import CLASSIFY_INPUTS as CLASSIFY_INPUTS
    from tensorbrook.saving.models.constants import CLASSIFY_METHOD_NAME as CLASSIFY_METHOD_NAME
    from tensorbrook.saving.models.constants import CLASSIFY_OUTPUT_CLASSES as CLASSIFY_OUTPUT_CLASSES
    from tensorbrook.saving.models.constants import CLASSIFY_OUTPUT_SCORES as CLASSIFY_OUTPUT_SCORES
    from tensorbrook.saving.models.constants import DEBUG_DIRECTORY as DEBUG_DIRECTORY
    from tensorbrook.saving.models.constants import DEBUG_INFO_FILENAME_PB as DEBUG_INFO_FILENAME_PB
    from tensorbrook.saving.models.constants import (
        DEFAULT_SERVING_SIGNATURE_DEF_KEY as DEFAULT_SERVING_SIGNATURE_DEF_KEY,
    )
    from tensorbrook.saving.models.constants import GPU as GPU
    from tensorbrook.saving.models.constants import PREDICT_INPUTS as PREDICT_INPUTS
    from tensorbrook.saving.models.constants import PREDICT_METHOD_NAME as PREDICT_METHOD_NAME
    from tensorbrook.saving.models.constants import PREDICT_OUTPUTS as PREDICT_OUTPUTS
    from tensorbrook.saving.models.constants import REGRESS_INPUTS as REGRESS_INPUTS
    from tensorbrook.saving.models.constants import REGRESS_METHOD_NAME as REGRESS_METHOD_NAME
    from tensorbrook.saving.models.constants import REGRESS_OUTPUTS as REGRESS_OUTPUTS
    from tensorbrook.saving.models.constants import SAVED_MODEL_FILENAME_PB as SAVED_MODEL_FILENAME_PB
    from tensorbrook.saving.models.constants import SAVED_MODEL_FILENAME_PBTXT as SAVED_MODEL_FILENAME_PBTXT
    from tensorbrook.saving.models.constants import SAVED_MODEL_SCHEMA_VERSION as SAVED_MODEL_SCHEMA_VERSION
    from tensorbrook.saving.models.constants import SERVING as SERVING
    from tensorbrook.saving.models.constants import TPU as TPU
    from tensorbrook.saving.models.constants import TRAINING as TRAINING
    from tensorbrook.saving.models.constants import VARIABLES_DIRECTORY as VARIABLES_DIRECTORY
    from tensorbrook.saving.models.constants import VARIABLES_FILENAME as VARIABLES_FILENAME
    from tensorbrook.saving.models.files import contains_saved_model as contains_saved_model
    from tensorbrook.saving.models.loading import LoadOptions as LoadOptions
    from tensorbrook.saving.models.loading import load as load
