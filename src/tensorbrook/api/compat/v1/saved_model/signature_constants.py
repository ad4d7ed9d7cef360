"""`tf.compat.v1.saved_model.signature_constants`."""

from tensorbrook.saving.models.constants import CLASSIFY_INPUTS as CLASSIFY_INPUTS
from tensorbrook.saving.models.constants import CLASSIFY_METHOD_NAME as CLASSIFY_METHOD_NAME
from tensorbrook.saving.models.constants import CLASSIFY_OUTPUT_CLASSES as CLASSIFY_OUTPUT_CLASSES
from tensorbrook.saving.models.constants import CLASSIFY_OUTPUT_SCORES as CLASSIFY_OUTPUT_SCORES
from tensorbrook.saving.models.constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY as DEFAULT_SERVING_SIGNATURE_DEF_KEY
from tensorbrook.saving.models.constants import PREDICT_INPUTS as PREDICT_INPUTS
from tensorbrook.saving.models.constants import PREDICT_METHOD_NAME as PREDICT_METHOD_NAME
from tensorbrook.saving.models.constants import PREDICT_OUTPUTS as PREDICT_OUTPUTS
from tensorbrook.saving.models.constants import REGRESS_INPUTS as REGRESS_INPUTS
from tensorbrook.saving.models.constants import REGRESS_METHOD_NAME as REGRESS_METHOD_NAME
from tensorbrook.saving.models.constants import REGRESS_OUTPUTS as REGRESS_OUTPUTS
