"""TensorFlow 1's spellings of control flow, assertions, name scopes and sparse updates."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook.control import branches, loops
from tensorbrook.core import nest
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.callbacks import numpy_function
from tensorbrook.graphs.legacy import respelled
from tensorbrook.lib import debugging, scopes
from tensorbrook.variables import Variable


def _unpacked(results: Any) -> Any:
    return results[0] if isinstance(results, list | tuple) and len(results) == 1 else results


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """As TensorFlow 2's, except that a sequence of one result is unpacked, unless `strict`."""
    if (true_fn and fn1) or (false_fn and fn2):
        raise TypeError("`fn1` and `fn2` are second names of `true_fn` and `false_fn`, so give only one of each")
    results = branches.cond(pred, true_fn or fn1, false_fn or fn2, name)
    return results if strict else _unpacked(results)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """As TensorFlow 2's, except that a graph's one result is unpacked, unless `return_same_structure`."""
    results = loops.while_loop(
        cond, body, loop_vars, shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations, name
    )
    if return_same_structure or executing_eagerly() or len(leaves := nest.flatten(results)) != 1:
        return results
    return leaves[0]


def py_func(func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """`tf.numpy_function`."""
    return numpy_function(func, inp, Tout, stateful, name)


class name_scope(scopes.name_scope):
    """A name scope that falls back on `default_name`. There is one graph at a time, so `values` need not name it."""

    def __init__(self, name: str | None, default_name: str | None = None, values: Any = None) -> None:
        super().__init__((default_name or "") if name is None else name)


def _with_data(check: Callable[..., Any], operands: str) -> Callable[..., Any]:
    """An assertion that also takes `data`, a list of tensors to show if it fails."""
    own = inspect.signature(check)

    def checked(data: Any = None, summarize: int | None = None, message: Any = None, **others: Any) -> Any:
        if "summarize" in own.parameters:
            return check(message=debugging.Items([message, *(data or ())]), summarize=summarize, **others)
        return check(message=" ".join(str(x) for x in (message, *(data or ())) if x is not None) or None, **others)

    checked.__name__, checked.__doc__ = check.__name__, check.__doc__
    return respelled(checked, f"{operands} data summarize message name")


assert_equal = _with_data(debugging.assert_equal, "x y")
assert_none_equal = _with_data(debugging.assert_none_equal, "x y")
assert_less = _with_data(debugging.assert_less, "x y")
assert_less_equal = _with_data(debugging.assert_less_equal, "x y")
assert_greater = _with_data(debugging.assert_greater, "x y")
assert_greater_equal = _with_data(debugging.assert_greater_equal, "x y")
assert_near = _with_data(debugging.assert_near, "x y rtol atol")
assert_negative = _with_data(debugging.assert_negative, "x")
assert_non_negative = _with_data(debugging.assert_non_negative, "x")
assert_non_positive = _with_data(debugging.assert_non_positive, "x")
assert_positive = _with_data(debugging.assert_positive, "x")
assert_rank = _with_data(debugging.assert_rank, "x rank")
assert_rank_at_least = _with_data(debugging.assert_rank_at_least, "x rank")
assert_rank_in = _with_data(debugging.assert_rank_in, "x ranks")
assert_scalar = respelled(debugging.assert_scalar, "tensor name")
assert_all_finite = respelled(debugging.assert_all_finite, "t msg name", t="x", msg="message")


def _scatter(method: str, locks: bool = False) -> Callable[..., Tensor]:
    def scatter(
        ref: Variable, indices: Any, updates: Any, use_locking: bool = locks, name: str | None = None
    ) -> Tensor:
        """The value of `ref` once `updates` have been combined into it at `indices`. Every update is atomic."""
        operands = (indices, updates) if "_nd_" in method else (IndexedSlices(convert(updates, ref.dtype), indices),)
        return convert(getattr(ref, method)(*operands, name=name))

    scatter.__name__ = method
    return scatter


scatter_update, scatter_nd_update = _scatter("scatter_update", locks=True), _scatter("scatter_nd_update", locks=True)
scatter_add, scatter_nd_add = _scatter("scatter_add"), _scatter("scatter_nd_add")
scatter_sub, scatter_nd_sub = _scatter("scatter_sub"), _scatter("scatter_nd_sub")
scatter_mul, scatter_div = _scatter("scatter_mul"), _scatter("scatter_div")
scatter_max, scatter_min = _scatter("scatter_max"), _scatter("scatter_min")


def always_enabled() -> bool:
    """Whether variables are resources, and control flow is functional. There is no other kind of either."""
    return True


def enable_again() -> None:
    """Ask for resource variables, functional control flow or TensorFlow 2's shapes, which are all that there is."""
