"""`tf.data.experimental`."""

from typing import TYPE_CHECKING

from tensorbrook.data.experimental import SHARD_HINT as SHARD_HINT
from tensorbrook.data.experimental import Counter as Counter
from tensorbrook.data.experimental import RandomDataset as RandomDataset
from tensorbrook.data.experimental import Reducer as Reducer
from tensorbrook.data.experimental import assert_cardinality as assert_cardinality
from tensorbrook.data.experimental import at as at
from tensorbrook.data.experimental import bucket_by_sequence_length as bucket_by_sequence_length
from tensorbrook.data.experimental import cardinality as cardinality
from tensorbrook.data.experimental import choose_from_datasets as choose_from_datasets
from tensorbrook.data.experimental import copy_to_device as copy_to_device
from tensorbrook.data.experimental import dense_to_ragged_batch as dense_to_ragged_batch
from tensorbrook.data.experimental import dense_to_sparse_batch as dense_to_sparse_batch
from tensorbrook.data.experimental import enumerate_dataset as enumerate_dataset
from tensorbrook.data.experimental import from_list as from_list
from tensorbrook.data.experimental import from_variant as from_variant
from tensorbrook.data.experimental import get_next_as_optional as get_next_as_optional
from tensorbrook.data.experimental import get_single_element as get_single_element
from tensorbrook.data.experimental import get_structure as get_structure
from tensorbrook.data.experimental import group_by_reducer as group_by_reducer
from tensorbrook.data.experimental import group_by_window as group_by_window
from tensorbrook.data.experimental import ignore_errors as ignore_errors
from tensorbrook.data.experimental import map_and_batch as map_and_batch
from tensorbrook.data.experimental import pad_to_cardinality as pad_to_cardinality
from tensorbrook.data.experimental import parallel_interleave as parallel_interleave
from tensorbrook.data.experimental import prefetch_to_device as prefetch_to_device
from tensorbrook.data.experimental import rejection_resample as rejection_resample
from tensorbrook.data.experimental import sample_from_datasets as sample_from_datasets
from tensorbrook.data.experimental import scan as scan
from tensorbrook.data.experimental import shuffle_and_repeat as shuffle_and_repeat
from tensorbrook.data.experimental import take_while as take_while
from tensorbrook.data.experimental import to_variant as to_variant
from tensorbrook.data.experimental import unbatch as unbatch
from tensorbrook.data.experimental import unique as unique
from tensorbrook.data.functions import enable_debug_mode as enable_debug_mode
from tensorbrook.data.options import AutoShardPolicy as AutoShardPolicy
from tensorbrook.data.options import AutotuneAlgorithm as AutotuneAlgorithm
from tensorbrook.data.options import AutotuneOptions as AutotuneOptions
from tensorbrook.data.options import DistributeOptions as DistributeOptions
from tensorbrook.data.options import ExternalStatePolicy as ExternalStatePolicy
from tensorbrook.data.options import OptimizationOptions as OptimizationOptions
from tensorbrook.data.options import ServiceOptions as ServiceOptions
from tensorbrook.data.options import ThreadingOptions as ThreadingOptions
from tensorbrook.data.plan import AUTOTUNE as AUTOTUNE
from tensorbrook.data.plan import INFINITE_CARDINALITY as INFINITE_CARDINALITY
from tensorbrook.data.plan import UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY
from tensorbrook.lib.optional import Optional as Optional
from tensorbrook.saving.datasets import load as load
from tensorbrook.saving.datasets import save as save

if TYPE_CHECKING:
    from tensorbrook.data.lookup import DatasetInitializer as DatasetInitializer
    from tensorbrook.data.lookup import index_table_from_dataset as index_table_from_dataset
    from tensorbrook.data.lookup import table_from_dataset as table_from_dataset
    from tensorbrook.data.readers import CsvDataset as CsvDataset
    from tensorbrook.data.readers import TFRecordWriter as TFRecordWriter
    from tensorbrook.data.tables import make_batched_features_dataset as make_batched_features_dataset
    from tensorbrook.data.tables import make_csv_dataset as make_csv_dataset
    from tensorbrook.data.tables import parse_example_dataset as parse_example_dataset
