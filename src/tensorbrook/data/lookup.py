"""Lookup tables that are filled from datasets."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.spec import TensorSpec
from tensorbrook.data.dataset import Dataset
from tensorbrook.data.experimental import assert_cardinality
from tensorbrook.lib.arrays import concat
from tensorbrook.lib.creation import zeros
from tensorbrook.lib.lookup.initializers import KeyValueTensorInitializer, TableInitializerBase
from tensorbrook.lib.lookup.static import StaticHashTable, StaticVocabularyTable

_AT_A_TIME = 1 << 20


class DatasetInitializer(TableInitializerBase):
    """Fills a table from a dataset of pairs of a scalar key and a scalar value."""

    def __init__(self, dataset: Dataset) -> None:
        specs = dataset.element_spec
        if type(specs) is not tuple or [isinstance(x, TensorSpec) and x.shape.rank == 0 for x in specs] != [True] * 2:
            raise ValueError(f"The dataset's elements must be pairs of a scalar key and a scalar value, got {specs}")
        super().__init__(*(spec.dtype for spec in specs))
        self.dataset = dataset

    def initialize(self, table: Any) -> Any:
        """Fill the table. In a `tf.Graph`, return the operation that does."""
        nothing = zeros([0], self.key_dtype), zeros([0], self.value_dtype)
        whole = self.dataset.batch(_AT_A_TIME).reduce(nothing, _appended)
        return KeyValueTensorInitializer(*whole).initialize(table)


def _appended(columns: Any, batch: Any) -> tuple[Any, ...]:
    return tuple(concat(pair, 0) for pair in zip(columns, batch, strict=True))


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = None,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table of the first `vocab_size` pairs of a dataset. Other keys get `default_value`, or a bucket by hash."""
    if hasher_spec is not None:
        raise NotImplementedError("`hasher_spec` is not supported: keys are hashed with the default, fast hash")
    if num_oov_buckets < 0 or (vocab_size is not None and vocab_size < 1):
        raise ValueError(
            f"`num_oov_buckets` must be at least 0 and `vocab_size` 1, got {num_oov_buckets}, {vocab_size}"
        )
    if vocab_size is not None:
        dataset = dataset.take(vocab_size).apply(assert_cardinality(vocab_size))
    initializer = DatasetInitializer(dataset)
    if num_oov_buckets:
        return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)
    if default_value is None:
        default_value = "" if initializer.value_dtype is dtypes.string else -1
    return StaticHashTable(initializer, default_value, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table from each of a dataset's elements to its position."""
    pairs = Dataset.zip(dataset, Dataset.counter())
    return table_from_dataset(pairs, num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name)
