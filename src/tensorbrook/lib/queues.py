"""`tf.queue`."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook.core import dtypes as all_dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType, as_dtype
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.core.tensor_shape import TensorShape, as_dims
from tensorbrook.lib.creation import get_static_value
from tensorbrook.lib.seeds import get_seed
from tensorbrook.ops.queues import access, lines
from tensorbrook.trace.editable import last_operation

_shared: dict[str, lines.Line] = {}


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _types(dtypes: Any, shapes: Any, *, may_vary: bool = False) -> list[TensorType]:
    """The type of each component. `shapes` is a list of shapes, or just one."""
    kinds = list(map(as_dtype, _listed(dtypes)))
    if shapes is None and not may_vary:
        return [TensorType(dtype, None) for dtype in kinds]
    if shapes is None:
        raise ValueError("A PaddingFIFOQueue needs `shapes`")
    is_one = isinstance(shapes, TensorShape) or all(dim is None or isinstance(dim, int) for dim in shapes)
    dims = list(map(as_dims, [shapes] if is_one else shapes))
    if any(shape is None or (None in shape and not may_vary) for shape in dims):
        raise ValueError(f"The {'ranks' if may_vary else 'shapes'} of a queue's components must be known, got {shapes}")
    if len(dims) != len(kinds):
        raise ValueError(f"There are {len(dims)} shapes for {len(kinds)} dtypes")
    return list(map(TensorType, kinds, dims))


class QueueBase:
    """Elements, each of one or more tensors, that threads hand to each other. With `names`, an element is a dict."""

    def __init__(self, dtypes: Sequence[DType], shapes: Any, names: Sequence[str] | None, queue_ref: Any) -> None:
        for what, given in (("shapes", shapes), ("names", names)):
            if given is not None and len(given) != len(dtypes):
                raise ValueError(f"There are {len(given)} {what} for {len(dtypes)} dtypes")
        self._dtypes, self._names, self._queue_ref = list(dtypes), None if names is None else list(names), queue_ref
        self._shapes = [TensorShape(shape) for shape in ([None] * len(dtypes) if shapes is None else shapes)]

    def _hold(self, line: lines.Line, names: Any, shared_name: str | None) -> None:
        found = _shared.setdefault(shared_name, line) if shared_name else line
        if type(found) is not type(line) or found.types != line.types:
            raise ValueError(f"The queue {shared_name!r} exists, but is of another kind or holds other types")
        dtypes, shapes = [x.dtype for x in line.types], [x.dims for x in line.types]
        QueueBase.__init__(self, dtypes, shapes, None if names is None else _listed(names), wrap(found))

    @staticmethod
    def from_list(index: Any, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue at `index`, which must be known without running a graph."""
        if not isinstance(queues, list) or not queues or not all(isinstance(x, QueueBase) for x in queues):
            raise TypeError("`queues` must be a list of queues")
        if any((x.dtypes, x.names) != (queues[0].dtypes, queues[0].names) for x in queues):
            raise TypeError("The queues must have the same dtypes and names")
        if (known := get_static_value(index)) is None:
            raise NotImplementedError("A queue cannot be chosen by a symbolic index. Use tf.switch_case.")
        chosen: QueueBase = queues[int(known)]
        return chosen

    @property
    def queue_ref(self) -> Any:
        """The tensor through which ops reach the queue."""
        return self._queue_ref

    @property
    def name(self) -> str:
        """The name that it was given."""
        return str(self._queue_ref.array.name)

    @property
    def dtypes(self) -> list[DType]:
        """The dtype of each component."""
        return self._dtypes

    @property
    def shapes(self) -> list[TensorShape]:
        """The shape of each component."""
        return self._shapes

    @property
    def names(self) -> list[str] | None:
        """The name of each component, if they have names."""
        return self._names

    def _components(self, vals: Any, batch: list[None]) -> list[Tensor]:
        if (set(vals) if isinstance(vals, Mapping) else None) != (self._names and set(self._names)):
            wanted = f"dicts with the keys {self._names}" if self._names else "not dicts, since it has no `names`"
            raise ValueError(f"The elements of this queue are {wanted}")
        values = [vals[name] for name in self._names] if self._names else _listed(vals)
        if len(values) != len(self._dtypes):
            raise ValueError(f"An element of this queue has {len(self._dtypes)} components, got {len(values)}")
        tensors = list(map(convert, values, self._dtypes))
        for tensor, shape in zip(tensors, self._shapes, strict=True):
            tensor.shape.assert_is_compatible_with(TensorShape(batch).concatenate(shape))
        return tensors

    def _dequeued(self, op: Any, *n: Any, batch: list[Any], name: str | None) -> Any:
        tensors = list(op.results(self._queue_ref, *n, component_types=tuple(self._dtypes), name=name))
        for tensor, shape in zip(tensors, self._shapes, strict=True):
            tensor.set_shape(TensorShape(batch).concatenate(shape))
        if self._names:
            return dict(zip(self._names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else tensors

    def enqueue(self, vals: Any, name: str | None = None) -> Any:
        """Add an element, waiting for room. Raises `CancelledError` if the queue is closed."""
        access.enqueue.results(self._queue_ref, self._components(vals, []), name=name)
        return last_operation()

    def enqueue_many(self, vals: Any, name: str | None = None) -> Any:
        """Add an element for each row of the components."""
        access.enqueue_many.results(self._queue_ref, self._components(vals, [None]), name=name)
        return last_operation()

    def dequeue(self, name: str | None = None) -> Any:
        """Remove an element, waiting for one. Raises `OutOfRangeError` if the queue is closed and empty."""
        return self._dequeued(access.dequeue, batch=[], name=name)

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """Remove `n` elements, and stack them. Raises `OutOfRangeError` if the queue is closed and has fewer."""
        known = get_static_value(n)
        return self._dequeued(access.dequeue_many, n, batch=[None if known is None else int(known)], name=name)

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """Like `dequeue_many`, but a closed queue gives what it has left."""
        return self._dequeued(access.dequeue_up_to, n, batch=[None], name=name)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Any:
        """Refuse further elements and, if asked, those that are waiting for room."""
        access.close.results(self._queue_ref, cancel_pending_enqueues=bool(cancel_pending_enqueues), name=name)
        return last_operation()

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether the queue has been closed."""
        return access.is_closed(self._queue_ref, name=name)

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return access.size(self._queue_ref, name=name)


class FIFOQueue(QueueBase):
    """Elements leave in the order in which they came."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        self._hold(lines.Line(name, int(capacity), _types(dtypes, shapes)), names, shared_name)


class PaddingFIFOQueue(QueueBase):
    """A `FIFOQueue` whose shapes may have None in them. `dequeue_many` pads with zeros to the largest element."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        self._hold(lines.PaddingLine(name, int(capacity), _types(dtypes, shapes, may_vary=True)), names, shared_name)


class PriorityQueue(QueueBase):
    """Each element starts with an int64 scalar, besides the components of `types`. The least leaves first."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        components = [TensorType(all_dtypes.int64, ()), *_types(types, shapes)]
        self._hold(lines.PriorityLine(name, int(capacity), components), names, shared_name)


class RandomShuffleQueue(QueueBase):
    """Elements leave in a random order. Until it is closed, `min_after_dequeue` of them stay behind."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        if min_after_dequeue < 0 or 0 <= capacity <= min_after_dequeue:
            raise ValueError(f"`min_after_dequeue` must be in [0, capacity), got {min_after_dequeue} and {capacity}")
        key, sequence = get_seed(seed)
        seeds = (secrets.randbits(64), secrets.randbits(64)) if key is None or sequence is None else (key, sequence)
        line = lines.ShuffledLine(name, int(capacity), _types(dtypes, shapes), int(min_after_dequeue), seeds)
        self._hold(line, names, shared_name)
