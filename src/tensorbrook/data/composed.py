"""The tensor arithmetic of the transformations that are made of others: sampling, bucketing and ragged batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.dtypes import DType
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.data.chunks import Chunk
from tensorbrook.data.generators import flatten_up_to
from tensorbrook.data.plan import Plan, invalid
from tensorbrook.data.sources import Rows
from tensorbrook.function.autograph.calls import converted
from tensorbrook.lib import creation, gfile, random
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.ragged.tensor import RaggedTensor, RaggedTensorSpec
from tensorbrook.ops import checks, comparison, exponentials, gathering, reductions


def patterns(paths: Any) -> Tensor:
    """Paths or patterns as a tensor of strings."""
    return convert(
        nest.map_structure(lambda x: os.fspath(x) if isinstance(x, os.PathLike) else x, paths), dtypes.string
    )


def matching_files(patterns: NDArray) -> Plan:
    """The names of the files that match, in order."""
    wanted = [os.fsdecode(pattern) for pattern in patterns.flat]
    names = sorted(os.fsencode(name) for pattern in wanted for name in gfile.glob(pattern))
    if not names:
        raise invalid(f"No files matched pattern: {', '.join(wanted)}")
    return Rows(Chunk(len(names), [np.array(names, object)]))


def beside(function: Callable[..., Any], specs: Any, finish: Callable[[Any], Any] = lambda x: x) -> Callable[..., Any]:
    """A function for `map` that gives the result of `function` and the element."""
    return lambda *parts: (finish(converted(function)(*parts)), parts if type(specs) is tuple else parts[0])


def weighted(datasets: Sequence[Any], weights: Any) -> tuple[Sequence[Any], Tensor]:
    """The datasets that can be chosen, and their weights as a tensor."""
    weights = [1.0] * len(datasets) if weights is None else weights
    if not convert(weights).shape.is_compatible_with([len(datasets)]):
        raise ValueError(f"`weights` must have one number for each of the {len(datasets)} datasets")
    if not is_tensor_like(weights) and not any(map(is_tensor_like, weights)):  # else sampling would never end
        kept = [at for at, weight in enumerate(weights) if weight > 0] or [0]
        datasets, weights = [datasets[at] for at in kept], [weights[at] for at in kept]
    if (tensor := convert(weights)).dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"`weights` must be float32 or float64, got {tensor.dtype.name}")
    return datasets, tensor


def choice(weights: Tensor, seed: Tensor) -> Tensor:
    """The number of a dataset, drawn by weight."""
    drawn: Tensor = random.stateless_categorical(exponentials.log(weights)[None], 1, seed)[0, 0]
    return drawn


def resampled(factory: Any, dataset: Any, class_func: Callable[..., Any], target: Any, initial: Any, seed: Any) -> Any:
    """Pairs of a class and an element, from a mixture of the dataset itself and of what survives rejection.

    Without an `initial` distribution, that is estimated from the classes seen so far.
    """
    target, labelled = convert(target, dtypes.float32), dataset.map(beside(class_func, dataset.element_spec))

    def estimate(counts: Tensor, pair: Any) -> tuple[Tensor, Tensor]:
        counts += creation.one_hot(pair[0], len(target), dtype=dtypes.int64)
        return counts, cast(counts / reductions.sum_(counts, 0), dtypes.float32)

    def odds(found: Tensor) -> tuple[Tensor, Tensor]:
        """The chance of keeping each class, and that of taking from the dataset itself."""
        ratios = target / (found + np.finfo(np.float32).tiny)
        least, most = reductions.min_(ratios, 0), reductions.max_(ratios, 0)
        return (ratios - least) / comparison.maximum(most - least, np.finfo(np.float32).tiny), least

    if initial is None:
        chances = labelled.scan(np.full(len(target), 10, np.int64), estimate).map(odds)
    else:
        chances = factory.from_tensors(odds(convert(initial, dtypes.float32))).repeat()
    survivors = (
        factory.zip(chances, labelled)
        .filter(lambda chance, pair: random.uniform((), seed=seed) < gathering.gather(chance[0], pair[0], 0))
        .map(lambda chance, pair: pair)
    )
    weights = chances.map(lambda keep, own: convert([own, 1 - own]))
    return factory.sample_from_datasets([labelled, survivors], weights, seed, stop_on_empty_dataset=True)


class Buckets:
    """Ranges of length, each with a batch size."""

    def __init__(self, boundaries: Sequence[int], sizes: Sequence[int]) -> None:
        if len(sizes) != len(boundaries) + 1:
            raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} batch sizes, got {len(sizes)}")
        self._boundaries, self._sizes = np.array(boundaries, np.int64), np.array(sizes, np.int64)

    def key_function(self, length_of: Callable[..., Any]) -> Callable[..., Tensor]:
        """The function from an element to its bucket."""

        def bucket(*parts: Any) -> Tensor:
            length = cast(converted(length_of)(*parts), dtypes.int64)
            return reductions.sum_(cast(length >= self._boundaries, dtypes.int64), 0)

        return bucket

    def size(self, bucket: Tensor) -> Tensor:
        """A bucket's batch size."""
        return gathering.gather(self._sizes, bucket, 0)

    def shapes(self, bucket: Tensor, specs: Any, padded_shapes: Any) -> Any:
        """The shapes to pad to, with the longest that a bucket takes for each length that is not given."""
        text = "With pad_to_bucket_boundary=True, elements must have length < max(bucket_boundaries)."
        checks.assert_.results(bucket < len(self._boundaries), [], text=(text,))
        longest = gathering.gather(self._boundaries, bucket, 0) - 1
        given = [x.shape for x in nest.flatten(specs)] if padded_shapes is None else flatten_up_to(specs, padded_shapes)
        vectors = [convert([longest if dim in (None, -1) else dim for dim in shape], dtypes.int64) for shape in given]
        return nest.pack_sequence_as(specs, vectors)


def ragged_row_spec(spec: Any, splits: DType) -> Any:
    """The spec as a row of a ragged tensor, ragged up to its last axis of unknown length, if it has one."""
    if not isinstance(spec, TensorSpec) or spec.shape.rank is None or spec.shape.is_fully_defined():
        return spec
    last = max(axis for axis, dim in enumerate(spec.shape.as_list()) if dim is None)
    return RaggedTensorSpec(spec.shape, spec.dtype, last, splits)


def as_ragged_rows(specs: Any, parts: tuple[Any, ...]) -> Any:
    """An element, with the dense tensors that `specs` has as ragged made so."""

    def converted_row(spec: Any, value: Any) -> Any:
        if isinstance(value, Tensor) and isinstance(spec, RaggedTensorSpec) and spec.ragged_rank:
            return RaggedTensor.from_tensor(value, ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype)
        return value

    return nest.map_structure(converted_row, specs, parts if type(specs) is tuple else parts[0])
