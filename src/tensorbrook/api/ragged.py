"""`tf.ragged`."""

from tensorbrook.lib.ragged.elementwise import map_flat_values as map_flat_values
from tensorbrook.lib.ragged.factories import constant as constant
from tensorbrook.lib.ragged.factories import range_ as _range
from tensorbrook.lib.ragged.factories import row_splits_to_segment_ids as row_splits_to_segment_ids
from tensorbrook.lib.ragged.factories import segment_ids_to_row_splits as segment_ids_to_row_splits
from tensorbrook.lib.ragged.gathering import boolean_mask as boolean_mask
from tensorbrook.lib.ragged.gathering import stack_dynamic_partitions as stack_dynamic_partitions
from tensorbrook.lib.ragged.joining import stack as stack
from tensorbrook.lib.strings.crosses import ragged_cross as _cross
from tensorbrook.lib.strings.crosses import ragged_cross_hashed as _cross_hashed

cross, cross_hashed, range = _cross, _cross_hashed, _range
