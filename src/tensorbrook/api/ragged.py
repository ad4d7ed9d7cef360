"""`tf.ragged`."""

from tensorbrook.lib.ragged.factories import constant as constant
from tensorbrook.lib.ragged.factories import range_ as _range
from tensorbrook.lib.ragged.factories import row_splits_to_segment_ids as row_splits_to_segment_ids
from tensorbrook.lib.ragged.factories import segment_ids_to_row_splits as segment_ids_to_row_splits

range = _range
