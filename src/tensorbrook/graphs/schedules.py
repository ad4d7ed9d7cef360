"""TensorFlow 1's learning-rate schedules. Each gives a tensor or, if ops run eagerly, a function that gives one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import where
from tensorbrook.lib.math import elementwise
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import convert_alike

Parameters = ParamSpec("Parameters")


def _schedule(rate: Callable[Parameters, Tensor]) -> Callable[Parameters, Any]:
    named = names_result(rate)

    @functools.wraps(rate)
    def schedule(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        return functools.partial(named, *args, **kwargs) if executing_eagerly() else named(*args, **kwargs)

    return schedule


def _floats(learning_rate: Any, *others: Any) -> list[Tensor]:
    rate = convert(learning_rate)
    return [rate, *(convert(cast(convert(x, hint=rate.dtype), rate.dtype)) for x in others)]


@_schedule
def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """A rate that shrinks by the factor `decay_rate` every `decay_steps`: smoothly or, with `staircase`, at once."""
    rate, step, period, factor = _floats(learning_rate, global_step, decay_steps, decay_rate)
    return rate * factor ** (step // period if staircase else step / period)


@_schedule
def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """A rate that reaches `end_learning_rate` after `decay_steps` or, with `cycle`, at each multiple of them."""
    rate, step, period, end, exponent = _floats(learning_rate, global_step, decay_steps, end_learning_rate, power)
    if cycle:
        period *= elementwise.maximum(elementwise.ceil(step / period), 1)
    return (rate - end) * (1 - elementwise.minimum(step, period) / period) ** exponent + end


@_schedule
def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: str | None = None
) -> Tensor:
    """A rate that falls along half a cosine, to `alpha` times its first value after `decay_steps`."""
    rate, step, period, floor = _floats(learning_rate, global_step, decay_steps, alpha)
    wave = (1 + elementwise.cos(math.pi * (elementwise.minimum(step, period) / period))) / 2
    return rate * ((1 - floor) * wave + floor)


@_schedule
def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Tensor:
    """The value for the first boundary that the step `x` has not passed, or else the last value."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"There must be one more value than boundaries, got {len(values)} and {len(boundaries)}")
    step, (*earlier, result) = convert(x), convert_alike(*values)
    for boundary, value in reversed(list(zip(boundaries, earlier, strict=True))):
        result = where(step <= cast(boundary, step.dtype), value, result)
    return result
