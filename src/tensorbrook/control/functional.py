"""`tf.map_fn`, `tf.scan`, `tf.foldl` and `tf.foldr`: loops over the rows of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tensorbrook.control.loops import iterate, without_gradient
from tensorbrook.control.structures import as_tensor, located, outline, same_structure
from tensorbrook.control.tensor_array import TensorArray
from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import lists

# From what is carried and a row, to what is carried next and the tensors to keep.
_Step: TypeAlias = Callable[[Any, Any], tuple[Any, list[Tensor]]]


class _Rows:
    """A nest of tensors with the same number of rows."""

    def __init__(self, function: Any, elems: Any) -> None:
        if not callable(function):
            raise TypeError(f"`fn` must be a function, got {function!r}")
        self._structure, self.tensors = elems, [convert(x) for x in nest.flatten(elems)]
        if not self.tensors or any(x.dims == () for x in self.tensors):
            raise ValueError(
                f"`elems` must be a tensor with at least one axis, or a nest of them, got {outline(elems)}. "
                "To use a list as one tensor, convert it first."
            )
        counts = {x.dims[0] for x in self.tensors if x.dims and x.dims[0] is not None}
        if len(counts) > 1:
            raise ValueError(f"The tensors of `elems` must have the same number of rows, got {sorted(counts)}")
        self.count: Any = counts.pop() if counts else late.shape(self.tensors[0])[0]
        # The gradient of a slice would be as large as the whole tensor, at every step.
        self._lists = [lists.tensor_list_from_tensor(x, -1) for x in self.tensors]

    def __getitem__(self, index: Any) -> Any:
        pairs = zip(self._lists, self.tensors, strict=True)
        rows = [lists.tensor_list_get_item(items, index, -1, element_dtype=x.dtype) for items, x in pairs]
        return nest.pack_sequence_as(self._structure, rows)

    def sweep(
        self,
        step: _Step,
        carried: Any,
        kept: Sequence[TensorSpec],
        *,
        seeded: bool,
        reverse: bool,
        infer_shape: bool = True,
    ) -> tuple[Any, list[Tensor]]:
        """What is carried at the end, and the stacks of what was kept. If `seeded`, the first row starts it."""

        def position(steps: Any) -> Any:
            return self.count - 1 - steps if reverse else steps

        if seeded:
            if isinstance(self.count, int) and self.count == 0:
                raise ValueError("`elems` has no rows, so an `initializer` is needed")
            carried = self[position(0)]
        first = nest.flatten(carried) if seeded and kept else []
        if executing_eagerly():
            rows = [first] if seeded else []
            for steps in range(seeded, self.count):
                carried, results = step(carried, self[position(steps)])
                rows.append(results)
            columns = zip(*(rows[::-1] if reverse else rows), strict=True)
            return carried, [late.pack(list(column), axis=0) for column in columns] if rows else list(
                map(_no_rows, kept)
            )

        def body(steps: Tensor, carried: Any, stacks: list[TensorArray]) -> tuple[Any, ...]:
            at = position(steps)
            carried, results = step(carried, self[at])
            return steps + 1, carried, [stack.write(at, x) for stack, x in zip(stacks, results, strict=True)]

        stacks = [TensorArray(x.dtype, self.count, element_shape=x.shape, infer_shape=infer_shape) for x in kept]
        stacks = [stack.write(position(0), x) for stack, x in zip(stacks, first, strict=True)] if first else stacks
        state, names = (int(seeded), carried, stacks), ("the step", "the accumulator", "the results")
        _, carried, stacks = iterate(lambda steps, *_: steps < self.count, body, state, names=names)
        return carried, [stack.stack() for stack in stacks]


def _no_rows(spec: TensorSpec) -> Tensor:
    dims = spec.shape.as_dims
    return TensorArray(spec.dtype, 0, element_shape=dims if shapes.is_known(dims) else None).stack()


def _tensors(structure: Any) -> Any:
    return nest.map_structure(lambda x: x if isinstance(x, TensorArray) else convert(x), structure)


def _like(returned: Any, specs: Any, fix: str) -> list[Tensor]:
    if not same_structure(returned, specs):
        raise ValueError(located(f"`fn` returned {outline(returned)}, but should have {outline(specs)}. {fix}"))
    results = []
    for value, spec in zip(nest.flatten(returned), nest.flatten(specs), strict=True):
        results.append(as_tensor(value, "the result of fn", spec.dtype))
        if results[-1].dtype is not spec.dtype:
            raise ValueError(
                located(f"`fn` returned {results[-1].dtype.name}, but should have {spec.dtype.name}. {fix}")
            )
    return results


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """The results of `fn` for each row of `elems`, stacked.

    `fn_output_signature` gives their dtypes or specs, if those differ from the dtypes and structure of `elems`.
    """
    rows = _Rows(fn, elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nest.pack_sequence_as(elems, [x.dtype for x in rows.tensors])
    specs = nest.map_structure(
        lambda x: x if isinstance(x, TensorSpec) else TensorSpec(None, dtypes.as_dtype(x)), signature
    )

    def step(carried: Any, row: Any) -> tuple[Any, list[Tensor]]:
        return carried, _like(fn(row), specs, "Say what it returns with `fn_output_signature`.")

    _, stacks = rows.sweep(step, (), nest.flatten(specs), seeded=False, reverse=False, infer_shape=infer_shape)
    return _finished(nest.pack_sequence_as(specs, stacks), back_prop)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `accumulator = fn(accumulator, row)`, stacked. It starts as `initializer`, or the first row."""
    rows, seeded = _Rows(fn, elems), initializer is None
    start = None if seeded else _tensors(initializer)
    flat = (
        [TensorSpec(x.shape[1:], x.dtype) for x in rows.tensors]
        if seeded
        else map(TensorSpec.from_tensor, nest.flatten(start))
    )
    specs = nest.pack_sequence_as(elems if seeded else start, list(flat))

    def step(carried: Any, row: Any) -> tuple[Any, list[Tensor]]:
        results = _like(fn(carried, row), specs, "It must return what `initializer` is, or else a row of `elems`.")
        return nest.pack_sequence_as(specs, results), results

    _, stacks = rows.sweep(step, start, nest.flatten(specs), seeded=seeded, reverse=reverse, infer_shape=infer_shape)
    return _finished(nest.pack_sequence_as(specs, stacks), back_prop)


def _fold(fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, *, reverse: bool) -> Any:
    start = None if initializer is None else _tensors(initializer)
    rows = _Rows(fn, elems)
    return _tensors(rows.sweep(lambda *both: (fn(*both), []), start, (), seeded=start is None, reverse=reverse)[0])


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `accumulator = fn(accumulator, row)`. It starts as `initializer`, or the first row."""
    return _finished(_fold(fn, elems, initializer, reverse=False), back_prop)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """As `foldl`, from the last row to the first."""
    return _finished(_fold(fn, elems, initializer, reverse=True), back_prop)


def _finished(results: Any, back_prop: bool) -> Any:
    return results if back_prop else without_gradient(results)
