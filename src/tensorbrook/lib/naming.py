"""Giving a function's `name` to the node of its result, so that a graph's tensors can be found by name."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from tensorbrook.core.context import local
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.shaping import identity

Parameters = ParamSpec("Parameters")


def names_result(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """For a function of several ops, in which `name` would otherwise go to one that is not the last."""
    position = function.__code__.co_varnames.index("name")

    @functools.wraps(function)
    def named(*args: Any, **kwargs: Any) -> Tensor:
        if local.context.tracer is None:
            return function(*args, **kwargs)
        given = list(args)
        if len(given) > position:
            name, given[position] = given[position], None
        else:
            name = kwargs.pop("name", None)
        result = function(*given, **kwargs)
        return result if name is None else identity(result, name=name)

    return named
