"""`tensorflow.python.data.ops.dataset_ops`."""

from tensorbrook.data.dataset import Dataset as Dataset
from tensorbrook.data.dataset import DatasetSpec as DatasetSpec
from tensorbrook.data.dataset import DatasetV2 as DatasetV2
