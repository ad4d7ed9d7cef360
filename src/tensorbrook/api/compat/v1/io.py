"""`tf.compat.v1.io`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy_io import decode_csv as decode_csv
from tensorbrook.graphs.legacy_io import parse_example as parse_example
from tensorbrook.graphs.legacy_io import parse_single_example as parse_single_example
from tensorbrook.graphs.legacy_io import serialize_many_sparse as serialize_many_sparse
from tensorbrook.graphs.legacy_io import serialize_sparse as serialize_sparse
from tensorbrook.lib.io.records import TFRecordCompressionType as TFRecordCompressionType
from tensorbrook.lib.io.records import tf_record_iterator as tf_record_iterator

if TYPE_CHECKING:
    from tensorbrook.api.io import *  # type: ignore[assignment]  # noqa: F403
