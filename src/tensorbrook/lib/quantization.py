"""Rounding floats as quantized integers would, for training that allows for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import debugging
from tensorbrook.lib.math.reductions import reduce_max, reduce_min
from tensorbrook.lib.naming import names_result
from tensorbrook.ops.comparison import maximum, minimum, select
from tensorbrook.ops.families import shape_of, sum_to_shape
from tensorbrook.ops.rounding import floor, round_
from tensorbrook.ops.shaping import ensure_shape, identity, reshape, stop_gradient

Gradients = tuple[Tensor, Tensor, Tensor]


def _nudged(low: Tensor, high: Tensor, num_bits: int, narrow_range: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The range, moved so that zero is one of its levels; the step between levels; and the levels in a unit."""
    if not 2 <= num_bits <= 16:
        raise InvalidArgumentError(None, None, f"`num_bits` must be from 2 to 16, got {num_bits}")
    first, last = float(narrow_range), float(2**num_bits - 1)
    low, width = stop_gradient(low), stop_gradient(high - low)
    step = width / (last - first)
    zero = _half_up(minimum(maximum(first - low / step, first), last))
    return (first - zero) * step, (last - zero) * step, step, (last - first) / width


def _half_up(x: Tensor) -> Tensor:
    whole = floor(x)
    return select(x - whole >= 0.5, whole + 1, whole)


def _with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    return stop_gradient(value) + (surrogate - stop_gradient(surrogate))


def _fake_quant(inputs: Any, low: Any, high: Any, num_bits: int, narrow_range: bool) -> Tensor:
    x, low, high = (convert(value, dtypes.float32) for value in (inputs, low, high))
    start, end, step, density = _nudged(low, high, num_bits, narrow_range)
    zero = floor(-start * density + 0.5)
    rounded = floor((minimum(maximum(x, start), end) - start) * density - zero + 0.5) * step
    is_unset = (low == 0) & (high == 0)  # as a model's ranges are before it has seen data
    return _with_gradient_of(select(is_unset, 0, rounded), select(x < start, low, select(x > end, high, x)))


def _gradients(gradients: Any, inputs: Any, low: Any, high: Any, num_bits: int, narrow_range: bool) -> Gradients:
    dy, x, low, high = (convert(value, dtypes.float32) for value in (gradients, inputs, low, high))
    start, end, _, _ = _nudged(low, high, num_bits, narrow_range)
    below, above = x < start, x > end
    to_low, to_high = (sum_to_shape(select(side, dy, 0), shape_of(low)) for side in (below, above))
    return select(below | above, 0, dy), to_low, to_high


def _require_order(low: float, high: float) -> None:
    if not low < high:
        raise InvalidArgumentError(None, None, f"`min` must be below `max`, got {low} and {high}")


def _ends(low: Any, high: Any, rank: int) -> list[Tensor]:
    return [ensure_shape(convert(end, dtypes.float32), shape=(None,) * rank) for end in (low, high)]


@names_result
def fake_quant_with_min_max_args(
    inputs: Any, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """Clip to a range, and round to one of its `2 ** num_bits` levels. The gradient passes inside the range."""
    _require_order(min, max)
    return _fake_quant(inputs, min, max, num_bits, narrow_range)


@names_result
def fake_quant_with_min_max_vars(
    inputs: Any, min: Any, max: Any, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """As `fake_quant_with_min_max_args`, for ends that are scalar tensors. Each gets the gradient of what it clips."""
    low, high = _ends(min, max, 0)
    return _fake_quant(inputs, low, high, num_bits, narrow_range)


@names_result
def fake_quant_with_min_max_vars_per_channel(
    inputs: Any, min: Any, max: Any, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """As `fake_quant_with_min_max_vars`, with a range for each position along the last axis."""
    low, high = _ends(min, max, 1)
    return _fake_quant(inputs, low, high, num_bits, narrow_range)


@names_result
def fake_quant_with_min_max_args_gradient(
    gradients: Any,
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """The gradient of `fake_quant_with_min_max_args`."""
    _require_order(min, max)
    return _gradients(gradients, inputs, min, max, num_bits, narrow_range)[0]


class FakeQuantWithMinMaxVarsGradient(NamedTuple):
    """The gradients for the inputs and the two ends."""

    backprops_wrt_input: Tensor
    backprop_wrt_min: Tensor
    backprop_wrt_max: Tensor


def _gradient_function(function_name: str, rank: int) -> Callable[..., FakeQuantWithMinMaxVarsGradient]:
    def function(
        gradients: Any,
        inputs: Any,
        min: Any,
        max: Any,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> FakeQuantWithMinMaxVarsGradient:
        low, high = _ends(min, max, rank)
        dx, *others = _gradients(gradients, inputs, low, high, num_bits, narrow_range)
        return FakeQuantWithMinMaxVarsGradient(identity(dx, name=name), *others)

    function.__name__, function.__doc__ = f"{function_name}_gradient", f"The gradients of `{function_name}`."
    return function


fake_quant_with_min_max_vars_gradient = _gradient_function("fake_quant_with_min_max_vars", 0)
fake_quant_with_min_max_vars_per_channel_gradient = _gradient_function("fake_quant_with_min_max_vars_per_channel", 1)


def _round_trip(is_clipped_in_gradient: bool) -> Callable[..., Tensor]:
    @names_result
    def quantize_and_dequantize(
        input: Any,
        input_min: Any,
        input_max: Any,
        signed_input: bool = True,
        num_bits: int = 8,
        range_given: bool = False,
        round_mode: str = "HALF_TO_EVEN",
        name: str | None = None,
        narrow_range: bool = False,
        axis: int | None = None,
    ) -> Tensor:
        """Round to the multiples of one step, the least that covers the given range or else the input's own.

        With `axis`, each position along it has its own range. The gradient passes straight through, and in the second
        version only within `input_min` and `input_max`.
        """
        x = convert(input)
        if round_mode not in ("HALF_TO_EVEN", "HALF_UP"):
            raise InvalidArgumentError(None, None, f"`round_mode` must be HALF_TO_EVEN or HALF_UP, got {round_mode!r}")
        if not 0 < num_bits < 63 - signed_input:
            raise InvalidArgumentError(None, None, f"`num_bits` must be from 1 to {62 - signed_input}, got {num_bits}")
        given, others = [convert(end, x.dtype) for end in (input_min, input_max)], None
        if axis is not None:
            if x.dims is None or not -len(x.dims) <= axis < len(x.dims):
                raise ValueError(f"`axis` must be an axis of shape {x.shape}, got {axis}")
            others = [at for at in range(len(x.dims)) if at != axis % len(x.dims)]
            given = [reshape(end, [1 if at in others else -1 for at in range(len(x.dims))]) for end in given]
        low, high = given if range_given else (reduce(x, others, True) for reduce in (reduce_min, reduce_max))
        if range_given:
            debugging.assert_less_equal(low, high, "`input_min` must not be above `input_max`.")
        first = float(narrow_range - 2 ** (num_bits - 1) if signed_input else 0)
        last = float(2 ** (num_bits - signed_input) - 1)
        from_low, from_high = (
            select(level * end > 0, level / end, x.dtype.max) for level, end in ((first, low), (last, high))
        )
        by_low = from_low < from_high
        density, step = minimum(from_low, from_high), select(by_low, low / first, high / last)
        clipped = minimum(maximum(x, select(by_low, low, first * step)), select(by_low, last * step, high))
        scaled = (clipped if range_given else x) * density
        rounded = (round_(scaled) if round_mode == "HALF_TO_EVEN" else floor(scaled + 0.5)) * step
        passed = select((x < given[0]) | (x > given[1]), 0, x) if is_clipped_in_gradient else x
        return _with_gradient_of(rounded, passed)

    return quantize_and_dequantize


quantize_and_dequantize, quantize_and_dequantize_v2 = _round_trip(False), _round_trip(True)
