"""Plans that stack elements into batches, or take batches apart."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorbrook.core import errors, shapes
from tensorbrook.core.tensor import NDArray
from tensorbrook.data.chunks import Chunk, Element, loose
from tensorbrook.data.mapping import Map
from tensorbrook.data.plan import Cursor, Plan, Reader, invalid, require_positive
from tensorbrook.data.stacking import Stacker, padded


@dataclass(eq=False)
class _Grouped(Plan):
    input: Plan
    size: int
    drops_remainder: bool

    def __post_init__(self) -> None:
        require_positive(batch_size=self.size)

    def cardinality(self) -> int:
        known = self.input.cardinality()
        return known if known < 0 else known // self.size if self.drops_remainder else -(-known // self.size)

    def open(self) -> Cursor:
        return _Batching(self)

    def stack(self, rows: Chunk) -> Element:
        """One batch."""
        raise NotImplementedError

    def only_reshapes(self, rows: Chunk) -> bool:
        """Whether these rows are batches already, but for their shape."""
        return False


class _Batching(Cursor):
    saved = ("input", "doomed")

    def __init__(self, plan: _Grouped) -> None:
        self.plan, self.input = plan, Reader(plan.input)
        # An error takes with it the rows that its batch had so far. TensorFlow fuses a map with a batch, and then the
        # rest of the batch goes too.
        self._is_fused = (
            isinstance(plan, Batch) and isinstance(plan.input, Map) and plan.input.is_parallel_in_tensorflow
        )
        self.doomed = 0

    def _rows(self, limit: int, missing: int) -> Chunk | None:
        try:
            return self.input.read(limit)
        except errors.OpError:
            self.doomed = (missing - 1) * self._is_fused
            raise

    def read(self, limit: int) -> Chunk | None:
        while self.doomed:
            self.doomed -= 1
            with contextlib.suppress(errors.OpError):
                self.input.next()
        size = self.plan.size
        rows = self._rows(limit * size, size)
        if rows is None:
            return None
        if rows.count < size:
            return self._topped_up(rows)
        only_reshapes = self.plan.only_reshapes(rows)
        count = rows.count // size if only_reshapes else 1
        if rows.count > count * size:
            self.input.unread(rows.cut(count * size, rows.count))
            rows = rows.cut(0, count * size)
        if not only_reshapes:
            return Chunk.of(self.plan.stack(rows))
        return Chunk(count, [column.reshape(count, size, *column.shape[1:]) for column in rows.columns])

    def _topped_up(self, first: Chunk) -> Chunk | None:
        parts, missing = [first], self.plan.size - first.count
        while missing and (more := self._rows(missing, missing)):
            parts.append(more)
            missing -= more.count
        return None if missing and self.plan.drops_remainder else Chunk.of(self.plan.stack(Chunk.joined(parts)))


@dataclass(eq=False)
class Batch(_Grouped):
    """Runs of `size` elements, stacked."""

    stacker: Stacker

    def stack(self, rows: Chunk) -> Element:
        return self.stacker.stack(rows)

    def only_reshapes(self, rows: Chunk) -> bool:
        return self.stacker.is_dense and list not in map(type, rows.columns)


@dataclass(eq=False)
class PaddedBatch(_Grouped):
    """Runs of `size` elements, padded to `shapes`, in which -1 stands for the longest."""

    shapes: list[NDArray]
    values: list[NDArray]

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(value.ndim for value in self.values):
            raise invalid("All padding values must be scalars")
        self._dims = [tuple(None if dim < 0 else dim for dim in shape.tolist()) for shape in self.shapes]

    def stack(self, rows: Chunk) -> Element:
        return list(map(padded, rows.columns, self._dims, self.values))


@dataclass(eq=False)
class SparseBatch(_Grouped):
    """Runs of `size` dense tensors, as the rows of a sparse one."""

    row_shape: NDArray

    def stack(self, rows: Chunk) -> Element:
        arrays, wanted = loose(rows.columns[0]), self.row_shape
        for array in arrays:
            if array.ndim != len(wanted) or ((wanted >= 0) & (wanted < array.shape)).any():
                kind = errors.DataLossError if array.ndim == len(wanted) else errors.InvalidArgumentError
                raise kind(None, None, f"An element of shape {shapes.show(array.shape)} does not fit in {wanted}")
        indices = [np.argwhere(np.ones((1, *array.shape), bool)) for array in arrays]
        for at, block in enumerate(indices):
            block[:, 0] = at
        shape = np.where(wanted < 0, np.max([array.shape for array in arrays], 0), wanted)
        values = np.concatenate([array.ravel() for array in arrays])
        return [np.concatenate(indices), values, np.array([len(arrays), *shape], np.int64)]


@dataclass(eq=False)
class Unbatch(Plan):
    """The rows of each element. `rows_each` is how many, if that is known."""

    input: Plan
    stacker: Stacker
    rows_each: int | None

    def cardinality(self) -> int:
        known = self.input.cardinality()
        return known if known <= 0 else super().cardinality() if self.rows_each is None else known * self.rows_each

    def open(self) -> Cursor:
        return _Unbatching(self)


class _Unbatching(Cursor):
    saved = ("input", "rows", "position")

    def __init__(self, plan: Unbatch) -> None:
        self.input, self.stacker = Reader(plan.input), plan.stacker
        self.rows, self.position = Chunk(0, []), 0

    def read(self, limit: int) -> Chunk | None:
        while self.position >= self.rows.count:
            if (batch := self.input.next()) is None:
                return None
            self.rows, self.position = self.stacker.unstack(batch), 0
        chunk = self.rows.cut(self.position, self.position + limit)
        self.position += chunk.count
        return chunk


@dataclass(eq=False)
class Rebatch(Plan):
    """Rows in batches whose sizes go round a list."""

    rows: Plan
    sizes: NDArray
    drops_remainder: bool
    stacker: Stacker

    def __post_init__(self) -> None:
        require_positive(batch_size=int(self.sizes.min()))

    def open(self) -> Cursor:
        return _Rebatching(self)


class _Rebatching(Cursor):
    saved = ("rows", "turn")

    def __init__(self, plan: Rebatch) -> None:
        self.plan, self.rows, self.turn = plan, Reader(plan.rows), 0
        self.sizes: Sequence[int] = plan.sizes.ravel().tolist()

    def read(self, limit: int) -> Chunk | None:
        size, self.turn = self.sizes[self.turn], (self.turn + 1) % len(self.sizes)
        rows = self.rows.fill(size)
        if rows is None or (rows.count < size and not self.rows.has_next() and self.plan.drops_remainder):
            return None
        return Chunk.of(self.plan.stacker.stack(rows))
