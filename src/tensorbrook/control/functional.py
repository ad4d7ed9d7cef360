"""`tf.map_fn`, `tf.scan`, `tf.foldl` and `tf.foldr`: loops over the rows of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tensorbrook.control.loops import iterate, without_gradient
from tensorbrook.control.structures import as_tensor, located, outline, same_structure
from tensorbrook.control.tensor_array import TensorArray
from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.composite import CompositeTensor, RowSpec
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.late import late
from tensorbrook.core.spec import TensorSpec, spec_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.ops import lists

# From what is carried and a row, to what is carried next and the tensors to keep.
_Step: TypeAlias = Callable[[Any, Any], tuple[Any, list[Tensor]]]


class _Piece(TensorSpec):
    """A part of a composite row. Those of all the rows are joined, rather than stacked."""


class _Column:
    """One tensor or composite tensor, to be read row by row.

    It is held as lists, since the gradient of a slice would be as large as the whole tensor, at every step.
    """

    def __init__(self, value: Any) -> None:
        self.row_spec: Any = None
        if isinstance(value, CompositeTensor) and isinstance(value._type_spec, RowSpec):
            self.row_spec = value._type_spec._unbatch()
            cuts = self.row_spec._cut_rows(value)
            self.leader = cuts[0][1]  # a tensor with as many rows
            self._specs = self.row_spec._piece_specs
            self._lists = [
                lists.tensor_list_split(piece, lists.as_element_shape(spec.shape.as_dims), lengths)
                for (piece, lengths), spec in zip(cuts, self._specs, strict=True)
            ]
        else:
            self.leader = convert(value)
            self._specs = [TensorSpec(None, self.leader.dtype)]
            self._lists = [] if self.leader.dims == () else [lists.tensor_list_from_tensor(self.leader, -1)]

    def __getitem__(self, index: Any) -> Any:
        pairs = zip(self._lists, self._specs, strict=True)
        pieces = [lists.tensor_list_get_item(items, index, -1, element_dtype=spec.dtype) for items, spec in pairs]
        return pieces[0] if self.row_spec is None else self.row_spec._from_pieces(pieces)


class _Rows:
    """A nest of tensors with the same number of rows."""

    def __init__(self, function: Any, elems: Any) -> None:
        if not callable(function):
            raise TypeError(f"`fn` must be a function, got {function!r}")
        self._structure, self.columns = elems, [_Column(x) for x in nest.flatten(elems)]
        self.tensors = [column.leader for column in self.columns]
        if not self.tensors or any(x.dims == () for x in self.tensors):
            raise ValueError(
                f"`elems` must be a tensor with at least one axis, or a nest of them, got {outline(elems)}. "
                "To use a list as one tensor, convert it first."
            )
        counts = {x.dims[0] for x in self.tensors if x.dims and x.dims[0] is not None}
        if len(counts) > 1:
            raise ValueError(f"The tensors of `elems` must have the same number of rows, got {sorted(counts)}")
        self.count: Any = counts.pop() if counts else late.shape(self.tensors[0])[0]

    def __getitem__(self, index: Any) -> Any:
        return nest.pack_sequence_as(self._structure, [column[index] for column in self.columns])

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
            rows = rows[::-1] if reverse else rows
            return carried, [_gathered([row[at] for row in rows], spec) for at, spec in enumerate(kept)]

        written: list[Tensor] = []

        def body(steps: Tensor, carried: Any, stacks: list[TensorArray]) -> tuple[Any, ...]:
            at = position(steps)
            carried, results = step(carried, self[at])
            written[:] = results
            return steps + 1, carried, [stack.write(at, x) for stack, x in zip(stacks, results, strict=True)]

        alike = [infer_shape and type(x) is not _Piece for x in kept]
        stacks = [
            TensorArray(x.dtype, self.count, element_shape=x.shape, infer_shape=is_alike)
            for x, is_alike in zip(kept, alike, strict=True)
        ]
        stacks = [stack.write(position(0), x) for stack, x in zip(stacks, first, strict=True)] if first else stacks
        state, names = (int(seeded), carried, stacks), ("the step", "the accumulator", "the results")
        _, carried, stacks = iterate(lambda steps, *_: steps < self.count, body, state, names=names)
        return carried, list(map(_emptied, stacks, kept, written))


def _emptied(array: TensorArray, spec: TensorSpec, written: Tensor) -> Tensor:
    if type(spec) is not _Piece:
        return array.stack()
    shape = spec.shape.merge_with(written.shape)
    return TensorArray(spec.dtype, flow=array.flow, element_shape=shape).concat()


def _gathered(items: list[Tensor], spec: TensorSpec) -> Tensor:
    dims = spec.shape.as_dims
    if type(spec) is _Piece:
        nothing = [dim or 0 for dim in dims or (0,)]
        return late.concat(items or [late.reshape(convert([], spec.dtype), nothing)], 0)
    if items:
        return late.pack(items, axis=0)
    return TensorArray(spec.dtype, 0, element_shape=dims if shapes.is_known(dims) else None).stack()


def _tensors(structure: Any) -> Any:
    return nest.map_structure(lambda x: x if isinstance(x, CompositeTensor) else convert(x), structure)


def _like(returned: Any, specs: Any, fix: str) -> list[Tensor]:
    if not same_structure(nest.map_structure(id, returned), specs):  # whatever the leaves are
        raise ValueError(located(f"`fn` returned {outline(returned)}, but should have {outline(specs)}. {fix}"))
    results = []
    for value, spec in zip(nest.flatten(returned), nest.flatten(specs), strict=True):
        if isinstance(spec, RowSpec) or isinstance(value, CompositeTensor):
            results += _pieces(value, spec, fix)
            continue
        results.append(as_tensor(value, "the result of fn", spec.dtype))
        if results[-1].dtype is not spec.dtype:
            message = f"`fn` returned {results[-1].dtype.name}, but should have {spec.dtype.name}. {fix}"
            raise InvalidArgumentError(None, None, located(message))
    return results


def _pieces(value: Any, spec: Any, fix: str) -> list[Tensor]:
    row = value if isinstance(value, CompositeTensor) else as_tensor(value, "the result of fn", spec.dtype)
    if not spec.is_compatible_with(row):
        raise ValueError(located(f"`fn` returned {spec_of(row)}, but should have {spec}. {fix}"))
    return list(spec._to_pieces(row))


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
        own = [x.row_spec._with_shape(TensorShape(None)) if x.row_spec else x.leader.dtype for x in rows.columns]
        signature = nest.pack_sequence_as(elems, own)
    specs = nest.map_structure(
        lambda x: x if isinstance(x, TensorSpec | RowSpec) else TensorSpec(None, dtypes.as_dtype(x)), signature
    )

    def step(carried: Any, row: Any) -> tuple[Any, list[Tensor]]:
        return carried, _like(fn(row), specs, "Say what it returns with `fn_output_signature`.")

    flat = nest.flatten(specs)
    parts = [[*map(_Piece.from_spec, x._piece_specs)] if isinstance(x, RowSpec) else [x] for x in flat]
    _, stacks = rows.sweep(step, (), nest.flatten(parts), seeded=False, reverse=False, infer_shape=infer_shape)
    results = []
    for spec, group in zip(flat, nest.pack_sequence_as(parts, stacks), strict=True):
        if isinstance(spec, RowSpec) and isinstance(rows.count, int):
            group[0].set_shape(TensorShape([rows.count]).concatenate(group[0].shape[1:]))
        results.append(spec._join_rows(group) if isinstance(spec, RowSpec) else group[0])
    return _finished(nest.pack_sequence_as(specs, results), back_prop)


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
    if seeded and any(column.row_spec for column in rows.columns):
        raise ValueError("A scan over a composite tensor needs an `initializer`")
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
