"""The kinds of value that differ between replicas, and the ways of combining them."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple


class ReduceOp(enum.Enum):
    """How the replicas' values become one."""

    SUM = "SUM"
    MEAN = "MEAN"

    @classmethod
    def _missing_(cls, value: object) -> ReduceOp | None:
        return cls.__members__.get(value.upper()) if isinstance(value, str) else None


class DistributedValues:
    """A value for each of several replicas. With a single replica, the value itself takes its place."""

    def __init__(self, values: Any) -> None:
        self.values = tuple(values)


class DistributedDataset:
    """The base of datasets that are split between replicas. With a single replica, a dataset stays as it is."""


class DistributedIterator:
    """The base of iterators over a `DistributedDataset`."""


class InputContext(NamedTuple):
    """Which of the input pipelines a function is to make."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """A replica's share of a batch."""
        share, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise ValueError(f"{self.num_replicas_in_sync} replicas cannot share a batch of {global_batch_size} evenly")
        return share


class ValueContext(NamedTuple):
    """The replica for which a function is to make a value."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1
