"""The ops on a queue. Those that add or remove elements wait until they can."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, Indices, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import type_of
from tensorbrook.ops.queues.lines import Line

# Kernels see a line where they would see a variable. The signature goes by this name.
Handle = Line


@op("QueueEnqueueV2", effect=Effect.EXTERNAL)
def enqueue(handle: Handle, components: list[AnyArray]) -> None:
    """Add an element."""
    handle.check(list(map(type_of, components)))
    handle.add([[x.copy() for x in components]])  # a variable's buffer may be written again


@op("QueueEnqueueManyV2", effect=Effect.EXTERNAL)
def enqueue_many(handle: Handle, components: list[AnyArray]) -> None:
    """Add an element for each row of the components."""
    handle.check([type_of(x)._replace(dims=x.shape[1:]) for x in components])
    copies = [x.copy() for x in components]
    handle.add([[x[row, ...] for x in copies] for row in range(len(components[0]))])


@enqueue_many.shape_rule
def enqueue_many_shape(handle: TensorType, components: list[TensorType]) -> None:
    for x in components:
        shapes.require_rank_at_least(x.dims, 1, "each component")
    if len(counts := {x.dims[0] for x in components if x.dims} - {None}) > 1:
        raise OperandError(f"the components must have equally many rows, got {counts}")


@op("QueueDequeueV2", effect=Effect.EXTERNAL)
def dequeue(handle: Handle, *, component_types: tuple[DType, ...]) -> list[Array]:
    """Remove an element."""
    return list(handle.take(1)[0])


@op("QueueDequeueManyV2", effect=Effect.EXTERNAL)
def dequeue_many(handle: Handle, n: Indices, *, component_types: tuple[DType, ...]) -> list[Array]:
    """Remove `n` elements, and stack them."""
    return handle.take_batch(int(n), or_fewer=False)


@op("QueueDequeueUpToV2", effect=Effect.EXTERNAL)
def dequeue_up_to(handle: Handle, n: Indices, *, component_types: tuple[DType, ...]) -> list[Array]:
    """Likewise, or all that are left in a closed queue."""
    return handle.take_batch(int(n), or_fewer=True)


def _dequeued_shape(handle: TensorType, *n: TensorType, component_types: tuple[DType, ...]) -> list[TensorType]:
    for count in n:
        shapes.with_rank(count.dims, 0, "`n`")
    return [TensorType(dtype, None) for dtype in component_types]


@op("QueueCloseV2", effect=Effect.EXTERNAL)
def close(handle: Handle, *, cancel_pending_enqueues: bool = False) -> None:
    """Refuse further elements."""
    handle.close(cancel_pending_enqueues)


@op("QueueSizeV2", effect=Effect.READS)
def size(handle: Handle) -> Array:
    """The number of elements."""
    return np.array(handle.size(), np.int32)


@op("QueueIsClosedV2", effect=Effect.READS)
def is_closed(handle: Handle) -> Array:
    """Whether the queue has been closed."""
    return np.array(handle.is_closed)


def _no_result(*operands: Any, **attrs: Any) -> None:
    """The kernel knows the types of the queue's elements, so it does the checking."""


enqueue.shape_rule(_no_result)
close.shape_rule(_no_result)
size.shape_rule(lambda handle: TensorType(dtypes.int32, ()))
is_closed.shape_rule(lambda handle: TensorType(dtypes.bool_, ()))
for _op in (dequeue, dequeue_many, dequeue_up_to):
    _op.shape_rule(_dequeued_shape)
    _op.no_gradient()
