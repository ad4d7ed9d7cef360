"""The record of differentiable ops, and the walk back along it.

Gradient rules apply ordinary ops, so any other tape, and any graph being traced, sees the backward pass too.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.late import late
from tensorbrook.core.location import user_location
from tensorbrook.core.op import Gradient, Op, Source
from tensorbrook.core.shapes import Shape, is_known
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.ops.families import sum_to_shape

Cotangent: TypeAlias = Tensor | IndexedSlices

_uids = itertools.count()


def uid_of(tensor: Tensor) -> int:
    """The number by which tapes know `tensor`."""
    if tensor.uid is None:
        tensor.uid = next(_uids)
    return tensor.uid


class _ShapeOf(NamedTuple):
    """A shape that is not all known. Taking it in the backward pass keeps it static once that is specialised."""

    tensor: Tensor


# How the gradient reaches one operand: its uid (or a list of uids and Nones), the rule, the rule's other arguments, and
# the shape to sum to, if the operand may have been broadcast.
_Path: TypeAlias = tuple[Any, Callable[..., Any], Sequence[Any], Any]

# The uid of the result (or a list of them), the paths back from it, and how to make the rules' upstream argument.
_Entry: TypeAlias = tuple[Any, list[_Path], Callable[[Any], Any] | None]


class Tape:
    """A recorder that keeps, for each op on a watched tensor, just what its gradient rules ask for."""

    def __init__(self, *, persistent: bool = False, watch_variables: bool = False) -> None:
        self.persistent, self.watch_variables = persistent, watch_variables
        self.tracked: set[int | None] = set()
        self.variables: dict[int, Any] = {}
        self._entries: list[_Entry] = []

    def watch(self, tensor: Tensor) -> None:
        """Follow `tensor` from now on, if it can have a gradient."""
        if tensor.dtype in dtypes.DIFFERENTIABLE:
            self.tracked.add(uid_of(tensor))

    def watch_variable(self, variable: Any) -> None:
        """Follow every later read of `variable`."""
        if id(variable) not in self.variables and variable.dtype in dtypes.DIFFERENTIABLE:
            self.variables[id(variable)] = variable
            self.watch(variable.handle)

    def variable_accessed(self, variable: Any) -> None:
        """Watch a trainable variable that is about to be read, unless told not to."""
        if self.watch_variables:
            self.watch_variable(variable)

    def record(self, op: Op, inputs: Sequence[Any], attrs: Mapping[str, Any], outputs: Sequence[Tensor]) -> None:
        """Note that `op` ran."""
        tracked, signature = self.tracked, op.signature
        uids = [getattr(x, "uid", None) for x in inputs]
        if tracked.isdisjoint(uids):
            return
        results = [x for x in outputs if x.dtype in dtypes.DIFFERENTIABLE]
        if not results:
            return
        operands, result = signature.group(inputs), outputs if signature.returns_list else outputs[0]
        paths: list[_Path] = []
        for position, target in enumerate(signature.group(uids)):
            if not tracked.isdisjoint(target) if type(target) is list else target in tracked:
                gradient = op.gradients[position] if position in op.gradients else _missing_gradient(op)
                if gradient is not None:
                    arguments = [_SAVE[source](key, operands, attrs, result) for source, key in gradient.needs]
                    shape = _saved_shape(operands[position]) if op.broadcasts and len(operands) > 1 else None
                    paths.append((target, gradient.rule, arguments, shape))
        if not paths:
            return
        tracked.update(map(uid_of, results))
        if signature.returns_list:
            fill = functools.partial(_dense_or_zeros, [(_saved_shape(x), x.dtype) for x in outputs])
            self._entries.append(([x.uid for x in outputs], paths, fill))
        else:
            self._entries.append((outputs[0].uid, paths, None if op.takes_slices else convert))

    def record_function(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        backward: Callable[[list[Cotangent | None]], Sequence[Cotangent | None]],
    ) -> None:
        """Note that `outputs` came from `inputs`, with `backward` from the gradients of those to these."""
        uids = [x.uid for x in inputs]
        if not self.tracked.isdisjoint(uids):
            for x in outputs:
                self.watch(x)
            self._entries.append(([x.uid for x in outputs], [(uids, backward, (), None)], None))

    def gradients(
        self, targets: Sequence[Tensor], upstream: Sequence[Cotangent | None], sources: Sequence[Tensor]
    ) -> list[Cotangent | None]:
        """The sum over `targets` of their gradients for each source. An upstream of None stands for ones."""
        wanted = {x.uid for x in sources if x.uid in self.tracked}
        entries, relevant = self._entries_after(wanted)
        if not self.persistent:
            self._entries = []
        pending: dict[int | None, list[Cotangent]] = {}
        for target, given in zip(targets, upstream, strict=True):
            if target.uid in relevant:
                pending.setdefault(target.uid, []).append(late.ones_like(target) if given is None else given)

        def collect(uid: int | None) -> Cotangent | None:
            parts = pending.pop(uid, None)
            if parts is None:
                return None
            total = parts[0] if len(parts) == 1 else add_cotangents(parts)
            if uid in wanted:
                pending[uid] = [total]
            return total

        while entries:  # popping frees each saved tensor as soon as it has been used
            produced, paths, prepare = entries.pop()
            several = type(produced) is list
            if pending.keys().isdisjoint(produced) if several else produced not in pending:
                continue
            dy = list(map(collect, produced)) if several else collect(produced)
            if prepare is not None and type(dy) is not EagerTensor:
                dy = prepare(dy)
            for target, rule, arguments, shape in paths:
                if relevant.isdisjoint(target) if type(target) is list else target not in relevant:
                    continue
                dx = rule(dy, *map(_resolved, arguments))
                if shape is not None and dx is not None:
                    dx = sum_to_shape(dx, _resolved(shape))
                for uid, part in zip(target, dx, strict=True) if type(target) is list else ((target, dx),):
                    if part is not None and uid in relevant:
                        pending.setdefault(uid, []).append(part)
        return [collect(x.uid) for x in sources]

    def _entries_after(self, sources: set[int | None]) -> tuple[list[_Entry], set[int | None]]:
        """The entries that depend on `sources`, and every uid that does."""
        entries, relevant = [], set(sources)
        for entry in self._entries:
            produced, paths, _ = entry
            for target, _, _, _ in paths:
                if not relevant.isdisjoint(target) if type(target) is list else target in relevant:
                    relevant.update(produced if type(produced) is list else (produced,))
                    relevant.discard(None)
                    entries.append(entry)
                    break
        return entries, relevant


def add_cotangents(parts: Sequence[Cotangent]) -> Cotangent:
    """The sum of gradients for one tensor. It stays sparse if they all are."""
    sparse = [part for part in parts if isinstance(part, IndexedSlices)]
    if len(sparse) < len(parts):
        return functools.reduce(operator.add, map(convert, parts))
    indices = [convert(part.indices) for part in sparse]
    if len({x.dtype for x in indices}) > 1:
        indices = [late.cast(x, DstT=dtypes.int64) for x in indices]
    values = late.concat([part.values for part in sparse], 0)
    return IndexedSlices(values, late.concat(indices, 0), sparse[0].dense_shape)


def _missing_gradient(op: Op) -> Gradient:
    location = user_location()

    def refuse(dy: Any) -> None:
        raise LookupError(f"{op.name} has no gradient. Wrap it in tf.stop_gradient if none is wanted.\n{location}")

    return Gradient(refuse, ())


def _dense_or_zeros(types: Sequence[tuple[Any, dtypes.DType]], upstream: Sequence[Cotangent | None]) -> list[Any]:
    zeros = (
        late.fill(_resolved(shape), convert(0, dtype)) if dy is None and dtype in dtypes.INEXACT else dy
        for dy, (shape, dtype) in zip(upstream, types, strict=True)
    )
    return [None if dy is None else convert(dy) for dy in zeros]


def _saved_shape(x: Any) -> Any:
    if type(x) is list:
        return list(map(_saved_shape, x))
    dims = x.dims if x.dtype is not dtypes.resource else x.type.element.dims
    if is_known(dims):
        return dims
    return _ShapeOf(x if x.dtype is not dtypes.resource else late.read_variable(x))


def _resolved(saved: Any) -> Any | Shape:
    if type(saved) is list:
        return list(map(_resolved, saved))
    return late.shape(saved.tensor) if type(saved) is _ShapeOf else saved


def _saved_dtype(x: Any) -> Any:
    return [item.dtype for item in x] if type(x) is list else x.dtype


_SAVE: dict[Source, Callable[[Any, Sequence[Any], Mapping[str, Any], Any], Any]] = {
    Source.OPERAND: lambda key, operands, attrs, result: operands[key],
    Source.SHAPE: lambda key, operands, attrs, result: _saved_shape(operands[key]),
    Source.DTYPE: lambda key, operands, attrs, result: _saved_dtype(operands[key]),
    Source.ATTR: lambda key, operands, attrs, result: attrs[key],
    Source.RESULT: lambda key, operands, attrs, result: result,
}
