"""`tf.vectorized_map`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.control import build
from tensorbrook.control.structures import leaves, rebuilt
from tensorbrook.control.vectorize import over_lanes
from tensorbrook.core import nest
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import Size, joined


def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """The results of `fn` for each row of `elems`, stacked, from ops that work on all the rows at once.

    `fn` is traced once. A tensor of one row is used for every row of the others. An op with no batching rule runs in a
    loop, with a warning if `warn`; or raises, unless `fallback_to_while_loop`. Sparse gradients come out dense.
    """
    tensors = [convert(x) for x in nest.flatten(elems)]
    if not tensors or any(x.dims == () for x in tensors):
        raise ValueError("`elems` must be a tensor with at least one axis, or a nest of them")
    size = _row_count(tensors)
    lanes = [_as_lanes(x, size) for x in tensors]
    returned: list[Any] = []

    def in_one_lane(rows: list[Tensor]) -> list[Tensor]:
        result = fn(nest.pack_sequence_as(elems, rows))
        returned.append(nest.map_structure(lambda y: convert(y) if isinstance(y, IndexedSlices) else y, result))
        return [convert(y) for y in leaves(returned[0]) if y is not None]

    closure = build.trace(getattr(fn, "__name__", "fn"), in_one_lane, [x.type for x in lanes])
    lanes += [Lanes(x, False, size) for x in closure.captured]
    return rebuilt(returned[0], over_lanes(closure.graph, lanes, size, may_loop=fallback_to_while_loop, warn=warn))


def _row_count(tensors: list[Tensor]) -> Size:
    counts = {x.dims[0] if x.dims else None for x in tensors} - {1}
    known = sorted(count for count in counts if count is not None)
    if len(known) > 1:
        raise InvalidArgumentError(None, None, f"`elems` must all have the same number of rows, or one; got {known}")
    if known or not counts:
        return known[0] if known else 1
    return functools.reduce(late.broadcast_args, (late.shape(x)[:1] for x in tensors))[0]


def _as_lanes(x: Tensor, size: Size) -> Lanes:
    count = x.dims[0] if x.dims else None
    if count is None:
        stacked = late.broadcast_to(x, joined([size], shape_of(x)[1:]))
        stacked.set_shape(x.shape)
        return Lanes(stacked, True, size)
    return Lanes(x, True, size) if isinstance(size, int) and count == size else Lanes(x[0], False, size)
