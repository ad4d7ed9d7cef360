"""`and`, `or`, `not`, conditional expressions, chained comparisons and `assert`, for tensors and for all else."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from tensorbrook.control import branches
from tensorbrook.control.branches import as_predicate
from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.function.autograph.state import is_staged
from tensorbrook.ops import checks
from tensorbrook.ops.logic import logical_not

__all__ = ["and_", "assert_", "choose", "compare", "not_", "or_", "truth"]

Thunk: TypeAlias = Callable[[], Any]


def truth(value: Any) -> Any:
    """A bool, or a bool scalar."""
    return as_predicate(value, "A condition") if is_staged(value) else bool(value)


def not_(value: Any) -> Any:
    """`not value`. As in TensorFlow, a bool tensor may have any shape."""
    if not is_staged(value):
        return not value
    tensor = convert(value)
    return logical_not(tensor if tensor.dtype is dtypes.bool_ else truth(tensor))


def choose(test: Any, if_true: Thunk, if_false: Thunk) -> Any:
    """`if_true() if test else if_false()`."""
    if is_staged(test):
        return branches.choose(truth(test), [if_true, if_false], name="cond")
    return if_true() if test else if_false()


def and_(first: Any, rest: Thunk) -> Any:
    """`first and rest()`."""
    return choose(first, rest, lambda: first)


def or_(first: Any, rest: Thunk) -> Any:
    """`first or rest()`."""
    return choose(first, lambda: first, rest)


def compare(left: Any, link: tuple[Callable[[Any, Any], Any], Thunk], *links: Any) -> Any:
    """A chain such as `a < b <= c`. Each link is a comparison and its right operand."""
    right = link[1]()
    holds = link[0](left, right)
    return and_(holds, lambda: compare(right, *links)) if links else holds


def assert_(test: Any, message: Thunk) -> Any:
    """What Python's own `assert` should test. A tensor is checked when the graph runs."""
    if not is_staged(test):
        return test
    shown = message()
    data, text = ([convert(shown)], ()) if is_staged(shown) else ([], (str(shown),))
    checks.assert_.results(truth(test), data, text=text)
    return True
