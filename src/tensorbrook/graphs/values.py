"""The NumPy value of a ragged tensor."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple


class RaggedTensorValue(NamedTuple):
    """The arrays of a ragged tensor. `values` may be ragged in turn."""

    values: Any
    row_splits: Any

    @property
    def flat_values(self) -> Any:
        """The innermost array."""
        return self.values.flat_values if isinstance(self.values, RaggedTensorValue) else self.values

    @property
    def dtype(self) -> Any:
        """The NumPy dtype of the elements."""
        return self.values.dtype

    def to_list(self) -> list[Any]:
        """The rows, as nested lists."""
        items = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [items[start:stop] for start, stop in itertools.pairwise(self.row_splits)]
