"""What the handle of a hash table holds. Each method is atomic, and one that fails changes nothing."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.errors import FailedPreconditionError, OperandError, UnimplementedError
from tensorbrook.core.shapes import Shape, TensorType
from tensorbrook.core.storage import lock
from tensorbrook.core.tensor import NDArray, Opaque
from tensorbrook.ops.strings.elements import collected, listed
from tensorbrook.ops.strings.hashes import murmur_hash

_ABSENT = -1


def handle_type(key: TensorType, value: TensorType) -> TensorType:
    """A table holds an unknown number of keys, each of which holds a value. So the compiler leaves it on the host."""
    return TensorType(dtypes.resource, (), TensorType(key.dtype, (None, *(key.dims or ())), value))


def _blank(shape: Shape, like: NDArray) -> NDArray:
    return np.full(shape, b"", object) if like.dtype.hasobject else np.zeros(shape, like.dtype)


class Table(Opaque):
    """A dict from each key to a row of one array of values."""

    def __init__(self, key: TensorType, value: TensorType) -> None:
        self.type, self.key, self.value = handle_type(key, value), key, value
        self._rows: dict[Any, int] = {}
        self._values: NDArray = np.empty((0, *value.dims), value.dtype.numpy)  # type: ignore[misc]

    def size(self) -> int:
        """The number of keys."""
        return len(self._rows)

    def _listed(self, keys: NDArray) -> list[Any]:
        """The keys, as the dict has them."""
        return listed(keys)

    def _rows_of(self, keys: NDArray) -> NDArray:
        items = self._listed(keys)
        return np.fromiter(map(self._rows.get, items, itertools.repeat(_ABSENT)), np.intp, len(items))

    def _as_rows(self, values: NDArray, count: int) -> NDArray:
        return values.reshape(count, *self._values.shape[1:])

    def find(self, keys: NDArray, default: NDArray) -> NDArray:
        """The value of each key, or where it is absent `default`: one value, or one for each key."""
        inner = self._values.shape[1:]
        with lock:
            rows = self._rows_of(keys)
            found = self._values.take(rows, 0) if self._rows else np.empty((len(rows), *inner), default.dtype)
        absent = np.flatnonzero(rows == _ABSENT)
        found[absent] = default if default.shape == inner else self._as_rows(default, len(rows))[absent]
        return found.reshape(keys.shape[: keys.ndim - len(self.key.dims or ())] + inner)

    def export(self) -> list[NDArray]:
        """The keys, oldest first, and their values."""
        with lock:
            keys = np.array(list(self._rows), self.key.dtype.numpy).reshape(len(self._rows), *self.key.dims)  # type: ignore[misc]
            return [keys, self._values[collected(self._rows.values(), (len(keys),), np.intp)]]

    def replace(self, keys: NDArray, values: NDArray) -> None:
        """Hold these entries and no others."""
        raise NotImplementedError

    def insert(self, keys: NDArray, values: NDArray) -> None:
        """Give these keys these values."""
        raise UnimplementedError(None, None, "A static table cannot be changed. Use a MutableHashTable.")

    def remove(self, keys: NDArray) -> None:
        """Forget those of the keys that are present."""
        raise UnimplementedError(None, None, "A static table cannot be changed. Use a MutableHashTable.")


class StaticTable(Table):
    """A table that is filled once."""

    def __init__(self, key: TensorType, value: TensorType) -> None:
        super().__init__(key, value)
        self.source: tuple[NDArray, NDArray] | None = None  # what it was filled from
        self._direct: NDArray | None = None  # the row of each key + 1, if keys are small integers

    def _rows_of(self, keys: NDArray) -> NDArray:
        if self.source is None:
            raise FailedPreconditionError(None, None, "The table has not been initialized. Run its initializer.")
        return super()._rows_of(keys) if self._direct is None else self._direct.take(keys.ravel() + 1, mode="clip")

    def replace(self, keys: NDArray, values: NDArray) -> None:
        """Fill the table. A function that makes a table does so in every call, so doing it again is allowed."""
        with lock:
            if self.source is None:
                self._fill(keys.ravel(), values.ravel())
                self.source = keys, values
            elif not all(map(_are_equal, self.source, (keys, values))):
                raise FailedPreconditionError(None, None, "The table was already initialized, with different data")

    def _fill(self, keys: NDArray, values: NDArray) -> None:
        rows = dict(zip(listed(keys), itertools.count()))
        if len(rows) < len(keys):
            last = collected(map(rows.get, listed(keys)), keys.shape, np.intp)
            if (differs := (values != values[last]) & (last != np.arange(len(keys)))).any():
                at = int(differs.argmax())
                message = (
                    f"The table has the key {keys.item(at)!r} twice, as entries {at + 1} and {last[at] + 1}, "
                    f"with different values: {values.item(at)!r} and {values.item(last[at])!r}"
                )
                raise FailedPreconditionError(None, None, message)
        if keys.dtype.kind == "i" and keys.size and keys.min() >= 0 and keys.max() < 8 * len(keys):
            self._direct = np.full(int(keys.max()) + 3, _ABSENT)
            self._direct[keys + 1] = np.arange(len(keys))
        self._rows, self._values = rows, values


def _are_equal(a: NDArray, b: NDArray) -> bool:
    return a is b or np.array_equal(a, b, equal_nan=a.dtype.kind == "f")


class MutableTable(Table):
    """A table that changes, at a cost that depends only on the number of keys given."""

    def __init__(self, key: TensorType, value: TensorType) -> None:
        super().__init__(key, value)
        self._free: list[int] = []  # rows that no key has

    def insert(self, keys: NDArray, values: NDArray) -> None:
        """Give these keys these values. Of those for one key, the last is kept."""
        items = self._listed(keys)
        latest = dict(zip(items, itertools.count()))
        chosen = self._as_rows(values, len(items))[collected(latest.values(), (len(latest),), np.intp)]
        with lock:
            new = list(itertools.filterfalse(self._rows.__contains__, latest))
            if len(new) > len(self._free):
                room = max(len(new), len(self._values))
                self._values = np.concatenate([self._values, _blank((room, *chosen.shape[1:]), chosen)])
                self._free += range(len(self._values) - room, len(self._values))
            kept = len(self._free) - len(new)
            self._rows.update(zip(new, self._free[kept:], strict=True))
            del self._free[kept:]
            self._values[collected(map(self._rows.get, latest), (len(latest),), np.intp)] = chosen

    def remove(self, keys: NDArray) -> None:
        """Forget those of the keys that are present."""
        items = self._listed(keys)
        with lock:
            self._free += map(self._rows.pop, filter(self._rows.__contains__, items))

    def replace(self, keys: NDArray, values: NDArray) -> None:
        """Hold these entries and no others."""
        with lock:
            self._rows, self._free, self._values = {}, [], self._values[:0].copy()
            self.insert(keys, values)


class DenseTable(MutableTable):
    """TensorFlow's table with open addressing, whose keys may be vectors.

    Checkpoints hold its buckets as they lie, so an export lays the entries out as TensorFlow would look for them.
    """

    def __init__(self, key: TensorType, value: TensorType, reserved: NDArray, buckets: int, load: float) -> None:
        super().__init__(key, value)
        self._reserved = reserved.reshape(2, -1)  # the keys that mark empty and deleted buckets
        self._buckets, self._load = buckets, load

    def _listed(self, keys: NDArray) -> list[Any]:
        rows = keys.reshape(-1, self._reserved.shape[1])
        if self._is_reserved(rows).any():
            raise OperandError(f"the table's empty_key and deleted_key, {listed(self._reserved)}, cannot be keys")
        return list(map(tuple, rows.tolist())) if self.key.dims else listed(rows)

    def _is_reserved(self, rows: NDArray) -> Any:
        return (rows == self._reserved[0]).all(1) | (rows == self._reserved[1]).all(1)

    def insert(self, keys: NDArray, values: NDArray) -> None:
        """Give these keys these values."""
        with lock:
            pending = len(self._rows) + keys.size // self._reserved.shape[1]
            super().insert(keys, values)
            while pending > self._buckets * self._load:
                self._buckets *= 2

    def replace(self, keys: NDArray, values: NDArray) -> None:
        """Hold the entries of these buckets and no others."""
        rows = keys.reshape(-1, self._reserved.shape[1])
        is_used = ~self._is_reserved(rows)
        entries = rows[is_used], self._as_rows(values, len(rows))[is_used]
        with lock:
            self._buckets = max(1 << (len(rows) - 1).bit_length(), 4)
            super().replace(*entries)

    def export(self) -> list[NDArray]:
        """A row of keys and a row of values for each bucket."""
        with lock:
            (keys, values), count = super().export(), self._buckets
        keys = keys.reshape(-1, self._reserved.shape[1])
        all_keys, all_values = self._reserved[:1].repeat(count, 0), _blank((count, *values.shape[1:]), values)
        places = _probe(_bucket_hashes(keys), count)
        all_keys[places], all_values[places] = keys, values
        return [all_keys, all_values.reshape(count, -1)]


def _bucket_hashes(keys: NDArray) -> NDArray:
    parts = murmur_hash(listed(keys)).reshape(keys.shape) if keys.dtype.hasobject else keys.astype(np.uint64)
    if keys.shape[1] == 1:
        return parts[:, 0]
    hashes = np.zeros(len(keys), np.uint64)
    for part in parts.T:
        hashes ^= part + 0x9E3779B97F4A7800 + (hashes << 10) + (hashes >> 4)
    return hashes


def _probe(hashes: NDArray, count: int) -> NDArray:
    """A bucket for each hash, by quadratic probing. Keys that start alike go on from where the last one stopped."""
    taken: dict[int, None] = {}
    steps: dict[int, int] = {}
    for start in listed(hashes & count - 1):
        step = steps.get(start, 0)
        while (bucket := (start + step * (step + 1) // 2) % count) in taken:
            step += 1
        taken[bucket], steps[start] = None, step + 1
    return collected(taken, (len(taken),), np.intp)
