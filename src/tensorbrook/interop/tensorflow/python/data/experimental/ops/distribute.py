"""`tensorflow.python.data.experimental.ops.distribute`."""

from __future__ import annotations

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.data import batching, combining
from tensorbrook.data.dataset import Dataset
from tensorbrook.data.plan import Plan

_UNKNOWN = -1


def compute_batch_size(dataset: Dataset) -> Tensor:
    """The size of a dataset's whole batches, or -1 if its specs and its stages do not tell."""
    shapes = [getattr(spec, "shape", None) for spec in nest.flatten(dataset.element_spec)]
    sizes = {shape[0] if shape is not None and shape.rank else None for shape in shapes}
    if None in sizes:
        sizes = set(_batch_sizes(value_of(dataset._variant_tensor)))
    return convert(sizes.pop() if len(sizes) == 1 else _UNKNOWN, dtypes.int64)


def _batch_sizes(plan: Plan) -> list[int]:
    """The sizes of the last stages that make batches. Later ones, such as maps, are taken to keep them."""
    if isinstance(plan, batching.Batch | batching.PaddedBatch | batching.SparseBatch):
        return [plan.size]
    if isinstance(plan, batching.Rebatch):
        return list(map(int, plan.sizes.flat))
    if isinstance(plan, combining.Zip | combining.Concatenate):
        return [size for part in plan.parts if isinstance(part, Plan) for size in _batch_sizes(part)]
    before = None if isinstance(plan, batching.Unbatch) else getattr(plan, "input", None)
    return [_UNKNOWN] if before is None else _batch_sizes(before)
