"""The functions of `tf.data.experimental`. Most are older spellings of methods, for `Dataset.apply`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.core import nest
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.tensor import Tensor
from tensorbrook.data import arguments, elements, nesting, selecting
from tensorbrook.data import dataset as datasets_
from tensorbrook.data.dataset import Dataset, Function
from tensorbrook.data.functions import trace
from tensorbrook.data.iterator import Iterator
from tensorbrook.data.ops import scalar
from tensorbrook.data.plan import AUTOTUNE
from tensorbrook.lib import creation
from tensorbrook.lib.optional import Optional

Transformation: TypeAlias = Callable[[Dataset], Dataset]

SHARD_HINT = -1


def _for_apply(method: str) -> Callable[..., Transformation]:
    def transformation(*args: Any, **kwargs: Any) -> Transformation:
        return operator.methodcaller(method, *args, **kwargs)

    transformation.__doc__ = f"`Dataset.{method}`, as a function for `Dataset.apply`."
    return transformation


bucket_by_sequence_length = _for_apply("bucket_by_sequence_length")
dense_to_ragged_batch = _for_apply("ragged_batch")
dense_to_sparse_batch = _for_apply("sparse_batch")
enumerate_dataset = _for_apply("enumerate")
group_by_window = _for_apply("group_by_window")
ignore_errors = _for_apply("ignore_errors")
rejection_resample = _for_apply("rejection_resample")
scan = _for_apply("scan")
take_while = _for_apply("take_while")
unbatch = _for_apply("unbatch")
unique = _for_apply("unique")

Counter = Dataset.counter
RandomDataset = Dataset.random
sample_from_datasets = Dataset.sample_from_datasets


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.choose_from_datasets`, but by default skipping the datasets that have run out."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def from_list(elements: list[Any], name: str | None = None) -> Dataset:
    """A dataset of these elements, which must have one structure, though their shapes may differ."""
    return datasets_.from_list(elements)


def cardinality(dataset: Dataset) -> Tensor:
    """`dataset.cardinality()`."""
    return dataset.cardinality()


def get_single_element(dataset: Dataset) -> Any:
    """`dataset.get_single_element()`."""
    if not isinstance(dataset, Dataset):
        raise TypeError(f"A tf.data.Dataset is needed, got {type(dataset).__name__}")
    return dataset.get_single_element()


def get_next_as_optional(iterator: Iterator) -> Optional:
    """`iterator.get_next_as_optional()`."""
    return iterator.get_next_as_optional()


def get_structure(dataset_or_iterator: Any) -> Any:
    """The specs of an element."""
    if not isinstance(dataset_or_iterator, Dataset | Iterator):
        raise TypeError(f"A dataset or an iterator is needed, got {type(dataset_or_iterator).__name__}")
    return dataset_or_iterator.element_spec


def to_variant(dataset: Dataset) -> Tensor:
    """The variant tensor that holds a dataset."""
    return dataset._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The dataset that a variant tensor holds, given the specs of its elements."""
    return Dataset(variant, structure)


def at(dataset: Dataset, index: Any) -> Any:
    """The element at a position. It is found by reading up to there."""
    return iter(dataset.skip(index)).get_next()


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Declare the number of elements. If it turns out wrong, that is a `FailedPreconditionError`."""
    return lambda dataset: dataset._then(selecting.AssertCardinality, scalar(expected_cardinality, "cardinality"))


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Add elements of zeros until there are this many. Elements are dicts, and `mask_key` tells the real ones."""

    def pad(dataset: Dataset) -> Dataset:
        specs = dataset.element_spec
        if not isinstance(specs, Mapping) or not all(spec.shape.is_fully_defined() for spec in nest.flatten(specs)):
            raise ValueError(f"`pad_to_cardinality` needs elements that are dicts of known shapes, got {specs}")
        blank = nest.map_structure(lambda spec: creation.zeros(spec.shape, spec.dtype), specs)
        real = dataset.map(lambda element: {**element, mask_key: True})
        if isinstance(cardinality, int) and executing_eagerly() and dataset.cardinality() > cardinality:
            raise ValueError(f"The dataset has {len(dataset)} elements already, which is more than {cardinality}")
        return real.concatenate(Dataset.from_tensors({**blank, mask_key: False}).repeat()).take(cardinality)

    return pad


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """A parallel `map`, and then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give `num_parallel_batches` or `num_parallel_calls`, not both")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: (
        dataset.map(map_func, calls).batch(batch_size, drop_remainder).prefetch(num_parallel_batches or 0)
    )


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle`, and then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Function,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`interleave`, with a thread for each dataset in the cycle."""
    return lambda dataset: (
        dataset.prefetch(prefetch_input_elements or 0)
        .interleave(map_func, cycle_length, block_length, cycle_length)
        .prefetch(buffer_output_elements or 0)
    )


def prefetch_to_device(device: Any, buffer_size: Any = None) -> Transformation:
    """`prefetch`. Elements stay in the host's memory until an op uses them."""
    return operator.methodcaller("prefetch", buffer_size)


def copy_to_device(target_device: Any, source_device: Any = "/cpu:0") -> Transformation:
    """The same dataset. Elements stay in the host's memory until an op uses them."""
    return lambda dataset: dataset


class Reducer(NamedTuple):
    """A fold: the first state from a key, the next from a state and an element, and the result from the last."""

    init_func: Function
    reduce_func: Function
    finalize_func: Function


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """Fold the elements of each key, and give the results in the order of the keys."""

    def group(dataset: Dataset) -> Dataset:
        initial = trace(reducer.init_func, elements.INT64_SCALAR)
        step, specs = arguments.stepping(reducer.reduce_func, initial.specs, dataset.element_spec, has_output=False)
        states = dataset._keyed(key_func)._then(nesting.GroupByReducer, initial.operand, step.operand, specs=specs)
        return states.map(reducer.finalize_func)

    return group
