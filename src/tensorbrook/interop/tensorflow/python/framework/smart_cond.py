"""`tensorflow.python.framework.smart_cond`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.control.branches import cond
from tensorbrook.lib.creation import get_static_value, is_tensor


def smart_constant_value(pred: Any) -> bool | None:
    """The truth of a predicate, if it is known without running a graph."""
    if not is_tensor(pred) and pred not in (0, 1):
        raise TypeError(f"`pred` must be a tensor, a bool, 0 or 1; got {pred!r}")
    value = get_static_value(pred)
    return None if value is None else bool(value)


def smart_cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """As `tf.cond`, except that only one branch is traced if `pred` is known."""
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("`true_fn` and `false_fn` must be callable")
    known = smart_constant_value(pred)
    return cond(pred, true_fn, false_fn, name=name) if known is None else true_fn() if known else false_fn()
