"""`tf.data`."""

from typing import TYPE_CHECKING

from tensorbrook.api.data import experimental as experimental
from tensorbrook.data.dataset import Dataset as Dataset
from tensorbrook.data.dataset import DatasetSpec as DatasetSpec
from tensorbrook.data.iterator import Iterator as Iterator
from tensorbrook.data.iterator import IteratorSpec as IteratorSpec
from tensorbrook.data.iterator import NumpyIterator as NumpyIterator
from tensorbrook.data.options import Options as Options
from tensorbrook.data.options import ThreadingOptions as ThreadingOptions
from tensorbrook.data.plan import AUTOTUNE as AUTOTUNE
from tensorbrook.data.plan import INFINITE_CARDINALITY as INFINITE_CARDINALITY
from tensorbrook.data.plan import UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY

if TYPE_CHECKING:
    from tensorbrook.data.readers import FixedLengthRecordDataset as FixedLengthRecordDataset
    from tensorbrook.data.readers import TextLineDataset as TextLineDataset
    from tensorbrook.data.readers import TFRecordDataset as TFRecordDataset
