"""`tf.xla.experimental`, on our own compiler."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.function.function import function


def compile_(computation: Callable[..., Any], inputs: Sequence[Any] | None = None) -> Any:
    """`computation(*inputs)`, compiled. One tensor, or a flat sequence of them, comes back as a list."""
    if not isinstance(inputs, Sequence | None):
        raise TypeError(f"`inputs` must be a list of the computation's arguments, got {type(inputs).__name__}")
    arguments = nest.map_structure(convert, list(inputs or ()))
    results = (function(computation) if executing_eagerly() else computation)(*arguments)
    if results is None:
        return []
    results = nest.map_structure(convert, results)
    if not nest.is_nested(results):
        return [results]
    return list(results) if isinstance(results, Sequence) and not any(map(nest.is_nested, results)) else results


def jit_scope(
    compile_ops: Any = True, separate_compiled_gradients: bool = False
) -> contextlib.AbstractContextManager[None]:
    """A context that hints at which ops of a graph to compile. The compiler takes all that it can anyway."""
    if executing_eagerly():
        raise RuntimeError("jit_scope is for the ops of a graph. Use it inside a tf.function.")
    return contextlib.nullcontext()
