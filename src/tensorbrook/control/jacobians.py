"""Jacobians: the backward pass, once for each element of the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorbrook.autodiff.tape import Tape
from tensorbrook.control import build
from tensorbrook.control.functional import map_fn
from tensorbrook.control.vectorize import over_lanes
from tensorbrook.control.vectorize.rewrite import in_a_loop
from tensorbrook.core import dtypes
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import Size, joined, product


def stacked_gradients(
    tape: Tape, target: Tensor, sources: Sequence[Tensor], *, batch_axes: int, vectorise: bool, at_once: int | None
) -> list[Tensor | None]:
    """For each source, a row for each element of the target. Along its first `batch_axes` axes they go together."""
    shape = shape_of(target)
    count = product(shape[batch_axes:])
    connected: list[bool] = []

    def row(index: list[Tensor]) -> list[Tensor]:
        hot = late.one_hot(index[0], count, convert(1, target.dtype), convert(0, target.dtype))
        upstream = late.broadcast_to(late.reshape(hot, shape[batch_axes:]), shape)
        gradients = tape.gradients([target], [upstream], sources)
        connected[:] = [dx is not None for dx in gradients]
        return [convert(dx) for dx in gradients if dx is not None]

    if not vectorise and executing_eagerly() and isinstance(count, int) and count:
        # A custom gradient may need values, so nothing is traced.
        rows = [row([convert(index)]) for index in range(count)]
        stacks = [late.pack(list(column), axis=0) for column in zip(*rows, strict=True)]
    else:
        closure = build.trace("a row of a Jacobian", row, [TensorType(dtypes.int32, ())])

        def rows_at(indices: Tensor, size: Size) -> list[Tensor]:
            lanes = [Lanes(indices, True, size), *(Lanes(x, False, size) for x in closure.captured)]
            return (over_lanes if vectorise else in_a_loop)(closure.graph, lanes, size)

        if vectorise and at_once is not None:
            specs = [
                TensorSpec([at_once, *y.dims] if y.dims is not None else None, y.dtype) for y in closure.graph.outputs
            ]
            stacks = _in_chunks(rows_at, count, at_once, specs)
        else:
            stacks = rows_at(late.range_(0, count, 1), count)
    rest = iter(stacks)
    return [next(rest) if is_connected else None for is_connected in connected]


def _in_chunks(
    rows_at: Callable[[Tensor, Size], list[Tensor]], count: Size, at_once: int, specs: list[TensorSpec]
) -> list[Tensor]:
    """The last chunk repeats the last row, so that every chunk has one shape."""
    chunks = (count + at_once - 1) // at_once
    indices = late.reshape(late.minimum(late.range_(0, chunks * at_once, 1), count - 1), [chunks, at_once])
    stacks = map_fn(lambda chunk: rows_at(chunk, at_once), indices, fn_output_signature=specs)
    return [late.reshape(x, joined([chunks * at_once], shape_of(x)[2:]))[:count] for x in stacks]
