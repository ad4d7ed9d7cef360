"""`tf.recompute_grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorbrook.autodiff.custom import Watcher, flat_tensors, with_tensors
from tensorbrook.autodiff.overrides import with_gradient, with_gradient_node
from tensorbrook.autodiff.tape import Backward, Cotangent, Tape
from tensorbrook.control import build
from tensorbrook.core import dtypes
from tensorbrook.core.context import Recorder, executing_eagerly, local, recording_with
from tensorbrook.core.convert import convert
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.barriers import after
from tensorbrook.trace.replay import replay


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, which keeps only its inputs for the backward pass, and runs again there.

    So it must give the same results twice: for random numbers, use the stateless functions.
    """

    @functools.wraps(f)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = functools.partial(f, *args, **kwargs)
        return _eagerly(call) if executing_eagerly() else _traced(call)

    return wrapper


def _gradients(
    call: Callable[[], Sequence[Tensor]], sources: Sequence[Tensor], upstream: Sequence[Cotangent | None]
) -> list[Cotangent | None]:
    tape = Tape()
    for x in sources:
        tape.watch(x)
    with recording_with((*local.context.recorders, tape)):
        given = [(y, dy) for y, dy in zip(call(), upstream, strict=True) if dy is not None]
    return tape.gradients([y for y, _ in given], [dy for _, dy in given], sources)


class _Inputs(Watcher):
    """Stands in for some paused recorders, and notes which of the tensors that they follow are used."""

    def __init__(self, paused: Sequence[Recorder]) -> None:
        super().__init__()
        self._paused = paused
        self.tensors: dict[int, Tensor] = {}

    def follows(self, tensor: Tensor) -> bool:
        return any(recorder.follows(tensor) for recorder in self._paused)

    def note(self, values: Sequence[Any]) -> None:
        self.tensors.update((id(x), x) for x in values if isinstance(x, Tensor) and self.follows(x))

    def record(self, op: Op, inputs: Sequence[Any], attrs: Mapping[str, Any], outputs: Sequence[Tensor]) -> None:
        self.note(inputs)

    def record_function(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], backward: Backward) -> None:
        self.note(inputs)

    def variable_accessed(self, variable: Any) -> None:
        for recorder in self._paused:
            recorder.variable_accessed(variable)


def _eagerly(call: Callable[[], Any]) -> Any:
    used = _Inputs(local.context.recorders)
    with recording_with((used,)):
        result = call()
        results = flat_tensors(result)
    used.note(results)  # which may be inputs, handed straight back
    sources = list(used.tensors.values())
    backward = functools.partial(_gradients, lambda: flat_tensors(call()), sources)
    return with_tensors(result, with_gradient(results, sources, backward))


def _traced(call: Callable[[], Any]) -> Any:
    with build.new_builder("recomputed").tracing() as builder:
        result = call()
        results = flat_tensors(result)
    graph, sources = build.close(builder, results)

    def rule(upstream: Sequence[Cotangent | None], operands: Sequence[Tensor]) -> list[Cotangent | None]:
        upstream = [None if dy is None else convert(dy) for dy in upstream]
        signal = next((dy for dy in upstream if isinstance(dy, Tensor) and dy.dtype in dtypes.INEXACT), None)
        inputs = [x if signal is None or x.dtype not in dtypes.FLOATS else after(x, signal) for x in operands]
        return _gradients(lambda: replay(graph, inputs), inputs, upstream)

    with recording_with(()):
        results = replay(graph, sources)
    return with_tensors(result, with_gradient_node(results, sources, rule, sources, lambda dys: rule(dys, sources)))
