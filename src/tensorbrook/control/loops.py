"""`tf.while_loop`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.control import build
from tensorbrook.control.branches import as_predicate
from tensorbrook.control.structures import (
    as_tensor,
    check_rebuilds,
    leaf_names,
    leaves,
    located,
    made_like,
    outline,
    rebuilt,
    same_structure,
)
from tensorbrook.control.tensor_array import TensorArray
from tensorbrook.core import dtypes, nest, shapes
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.shapes import TensorType, show
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` with `body(*loop_vars)` for as long as `cond(*loop_vars)` holds, and return them.

    In a graph, each keeps its dtype and its shape, or the looser shape in `shape_invariants`. Steps run in order and in
    main memory, so `parallel_iterations` and `swap_memory` change nothing.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("`cond` and `body` must be functions")
    if parallel_iterations < 1:
        raise TypeError("`parallel_iterations` must be a positive integer")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"`loop_vars` must be a list or tuple, got {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("`loop_vars` must not be empty")
    if executing_eagerly():
        return _run(cond, body, loop_vars, maximum_iterations)
    results = iterate(cond, body, loop_vars, shape_invariants, maximum_iterations, name=name)
    return results if back_prop else without_gradient(results)


def without_gradient(structure: Any) -> Any:
    """A nest through which no gradient flows."""
    tensors = [x for x in leaves(structure) if x is not None]
    return rebuilt(structure, [late.stop_gradient(x) if x.dtype in dtypes.INEXACT else x for x in tensors])


def _limit(maximum_iterations: Any) -> Tensor:
    limit = convert(maximum_iterations)
    if limit.dims not in ((), None) or not limit.dtype.is_integer:
        raise ValueError(f"`maximum_iterations` must be an integer scalar, got {limit.type}")
    return limit


def _as_state(returned: Any, loop_vars: Sequence[Any]) -> Any:
    """A body may return its only variable bare."""
    is_bare = len(loop_vars) == 1 and not same_structure(returned, loop_vars)
    return [returned] if is_bare or not isinstance(returned, list | tuple) else returned


def _check_structure(before: Any, after: Any, what: str) -> None:
    if not same_structure(before, after):
        problem = f"`{what}` is {outline(before)} before the loop, but {outline(after)} after a step."
        raise ValueError(located(f"{problem} The body must keep its structure."))


def _run(cond: Callable[..., Any], body: Callable[..., Any], loop_vars: Any, maximum_iterations: Any) -> Any:
    limit = None if maximum_iterations is None else int(_limit(maximum_iterations))  # type: ignore[call-overload]
    state, steps = loop_vars, 0
    while (limit is None or steps < limit) and cond(*state):
        state, steps = _as_state(body(*state), loop_vars), steps + 1
        if not same_structure(loop_vars, state):
            _check_structure(made_like(loop_vars, state), made_like(state, loop_vars), "loop_vars")
    return nest.map_structure(lambda x: x if x is None or isinstance(x, CompositeTensor) else convert(x), state)


def iterate(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    maximum_iterations: Any = None,
    names: Sequence[str] | None = None,
    name: str | None = None,
) -> Any:
    """Trace a loop. `names` are those of `loop_vars` in errors. A shape invariant of None stands for no change."""
    paths = leaf_names(loop_vars, "loop_vars", names)
    present = [(path, x) for path, x in zip(paths, leaves(loop_vars), strict=True) if x is not None]
    initial = [as_tensor(x, path) for path, x in present]
    template, count = in_loop(rebuilt(loop_vars, initial), shape_invariants), len(initial)
    types = invariant_types(template, shape_invariants)
    for (path, _), x, type in zip(present, initial, types, strict=True):
        if shapes.join(x.dims, type.dims) != type.dims:
            raise ValueError(
                located(f"`{path}` has shape {show(x.dims)}, which does not fit its invariant {show(type.dims)}")
            )
    limit = None if maximum_iterations is None else _limit(maximum_iterations)
    if limit is not None:
        initial.append(convert(0, limit.dtype))
        types.append(initial[-1].type)

    def test(state: list[Tensor]) -> list[Tensor]:
        holds = as_predicate(cond(*rebuilt(template, state[:count])), "A loop's condition")
        return [holds if limit is None else (state[-1] < limit) & holds]

    def step(state: list[Tensor]) -> list[Tensor]:
        returned = body(*rebuilt(template, state[:count]))
        returned = returned if names is not None and len(returned) == len(names) else _as_state(returned, template)
        returned = made_like(returned, template)
        for part in zip(template, returned, names, strict=True) if names else [(template, returned, "loop_vars")]:
            _check_structure(*part)
        check_rebuilds(template, returned, "loop_vars")
        results: list[Tensor] = []
        for path, before, after in zip(paths, leaves(template), leaves(returned), strict=True):
            if (before is None) != (after is None):
                problem = f"`{path}` is {outline(before)} before the loop, but {outline(after)} after a step."
                raise ValueError(located(f"{problem} Make it a tensor in both places."))
            if before is not None:
                results.append(as_tensor(after, path, before.dtype))
                check_type(path, types[len(results) - 1], results[-1].type)
        return results + [x + 1 for x in state[count:]]

    closures = build.trace("a loop's condition", test, types), build.trace("a loop's body", step, types)
    return rebuilt(template, build.loop(*closures, initial, name or "while")[:count])


def check_type(path: str, before: TensorType, after: TensorType) -> None:
    """Refuse a loop variable whose dtype or shape a step has changed."""
    was, now = (before.element, after.element) if before.element and after.element else (before, after)
    if was.dtype is not now.dtype:
        problem = f"`{path}` is {was.dtype.name} before the loop, but {now.dtype.name} after a step."
        raise TypeError(located(f"{problem} Start it with that dtype, or convert it with tf.cast."))
    if shapes.join(before.dims, after.dims) != before.dims:
        problem = f"`{path}` has shape {show(before.dims)} before the loop, but {show(after.dims)} after a step."
        loose = shapes.join(before.dims, after.dims)
        invariant = f"tf.TensorShape({None if loose is None else list(loose)})"
        fix = f"If it changes, give {invariant} for it in `shape_invariants`. If not, say so with tf.ensure_shape."
        raise ValueError(located(f"{problem} {fix}"))


def _as_spec(value: CompositeTensor, invariant: Any) -> Any:
    is_shape = isinstance(invariant, TensorShape) and not isinstance(value, TensorArray)
    return value._type_spec._with_shape(invariant) if is_shape else invariant


def in_loop(value: Any, invariant: Any) -> Any:
    """A nest whose composite tensors claim no more than holds for the whole of a loop."""
    if isinstance(value, CompositeTensor):
        return value._in_loop(_as_spec(value, invariant))
    if not nest.is_nested(value):
        return value
    items = [item for _, item in nest.children(value)]
    given = [item for _, item in nest.children(invariant)] if nest.is_nested(invariant) else [invariant]
    given = given if len(given) == len(items) else [None] * len(items)  # `invariant_types` reports a real mismatch
    return nest.with_children(value, [in_loop(*pair) for pair in zip(items, given, strict=True)])


def invariant_types(value: Any, invariant: Any) -> list[TensorType]:
    """The type of each tensor in a nest, for the whole of a loop."""
    if value is None:
        return []
    if isinstance(value, TensorArray):
        return [value.type_in_loop()]
    if isinstance(value, Tensor):
        if invariant is None or value.type.element:
            return [value.type]
        if not isinstance(invariant, TensorShape | TensorSpec):
            raise TypeError(f"A shape invariant must be a TensorShape or a TypeSpec, got {invariant!r}")
        return [TensorType(value.dtype, (invariant.shape if isinstance(invariant, TensorSpec) else invariant).as_dims)]
    if isinstance(value, CompositeTensor):
        invariant = _as_spec(value, invariant)
        if invariant is not None and not isinstance(invariant, TypeSpec):
            raise TypeError(f"The shape invariant of a {type(value).__name__} must be a TypeSpec, got {invariant!r}")
        return invariant_types(leaves(value), leaves(value._type_spec if invariant is None else invariant))
    items = [item for _, item in nest.children(value)]
    if invariant is None:
        return [type for item in items for type in invariant_types(item, None)]
    given = [item for _, item in nest.children(invariant)] if nest.is_nested(invariant) else [invariant]
    if len(given) != len(items):
        raise ValueError(located(f"`shape_invariants` must have the structure of {outline(value)}, got {invariant!r}"))
    return [type for pair in zip(items, given, strict=True) for type in invariant_types(*pair)]
