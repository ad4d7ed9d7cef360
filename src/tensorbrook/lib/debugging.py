"""Assertions about tensors. They raise `InvalidArgumentError`, eagerly and in functions, even if no result is used."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.context import init_scope
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.overloads import overloadable, unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.products import convert_alike
from tensorbrook.ops import checks, comparison, reductions, shaping
from tensorbrook.trace.editable import last_operation


class Items(list[Any]):
    """A message made of several strings and tensors."""


def _spread(items: Iterable[Any]) -> list[Any]:
    return [part for item in items for part in (item if isinstance(item, Items) else [item])]


def _require(condition: Tensor, items: Iterable[Any], summarize: int | None, name: str | None) -> Any:
    text, data = [""], []
    for item in _spread(items):
        if isinstance(item, str):
            text[-1] = f"{text[-1]} {item}".strip()
        elif item is not None:
            text.append("")
            data.append(convert(item))
    attrs = {"summarize": 3 if summarize is None else int(summarize), "text": tuple(text)}
    checks.assert_.results(condition, data, name=name, **attrs)
    return last_operation()  # for `control_dependencies`, in a tf.Graph


def _require_now(condition: Tensor, items: list[Any], summarize: int | None, name: str | None) -> Any:
    """As `_require`, but a condition that is known to be false while tracing raises then, as in TensorFlow."""
    if isinstance(condition, SymbolicTensor) and condition.constant is not None and not condition.constant.all():
        items = [x.constant if isinstance(x, SymbolicTensor) else x for x in _spread(items)]
        with init_scope():
            _require(convert(condition.constant), items, summarize, name)
    return _require(condition, items, summarize, name)


def Assert(condition: Any, data: Iterable[Any], summarize: int | None = None, name: str | None = None) -> Any:
    """Raise unless `condition` is true, showing the first `summarize` elements of each tensor in `data`."""
    condition = convert(condition)
    if shapes.size_of(condition.dims) not in (1, None):
        raise ValueError(f"`condition` must be a scalar, got shape {condition.shape}. Combine it with tf.reduce_all.")
    return _require(condition, data, summarize, name)


class _Comparison(Protocol):
    def __call__(
        self, x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
    ) -> Any: ...


def _comparison(function_name: str, symbol: str, compare: Callable[[Tensor, Tensor], Tensor]) -> _Comparison:
    def function(x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any:
        x, y = convert_alike(x, y)
        items = [message, f"Condition x {symbol} y did not hold. Got x =", x, "and y =", y]
        return _require_now(compare(x, y), items, summarize, name)

    function.__name__, function.__doc__ = function_name, f"Raise unless `x {symbol} y` for every element."
    return overloadable(function)


assert_equal = _comparison("assert_equal", "==", comparison.equal)
_assert_unequal = _comparison("assert_none_equal", "!=", comparison.not_equal)
assert_less = _comparison("assert_less", "<", comparison.less)
assert_less_equal = _comparison("assert_less_equal", "<=", comparison.less_equal)
assert_greater = _comparison("assert_greater", ">", comparison.greater)
assert_greater_equal = _comparison("assert_greater_equal", ">=", comparison.greater_equal)


def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> Any:
    """Raise unless `x != y` for every element. Unlike the other comparisons, it takes `summarize` first."""
    return _assert_unequal(x, y, message, summarize, name)


class _SignTest(Protocol):
    def __call__(self, x: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any: ...


def _sign_test(function_name: str, symbol: str, compare: Callable[[Tensor, int], Tensor]) -> _SignTest:
    def function(x: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any:
        x = convert(x)
        return _require_now(
            compare(x, 0), [message, f"Condition x {symbol} 0 did not hold. Got x =", x], summarize, name
        )

    function.__name__, function.__doc__ = function_name, f"Raise unless `x {symbol} 0` for every element."
    return function


assert_positive = _sign_test("assert_positive", ">", comparison.greater)
assert_non_negative = _sign_test("assert_non_negative", ">=", comparison.greater_equal)
assert_negative = _sign_test("assert_negative", "<", comparison.less)
assert_non_positive = _sign_test("assert_non_positive", "<=", comparison.less_equal)


@overloadable
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Any:
    """Raise unless `abs(x - y) <= atol + rtol * abs(y)` for every element. Each defaults to 10 times the epsilon."""
    x, y = convert_alike(x, y)
    real = x.dtype.real_dtype
    default = 10 * float(dtypes.finfo(real).eps)
    rtol, atol = (convert(default if tolerance is None else tolerance, real) for tolerance in (rtol, atol))
    items = [message, "x and y are not equal to tolerance rtol =", rtol, "atol =", atol, "Got x =", x, "and y =", y]
    return _require(abs(x - y) <= atol + rtol * abs(y), items, summarize, name)


def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Any:
    """Raise unless `x` has this rank: a `ValueError` if that is known at once."""
    return _require_rank(x, rank, operator.eq, "", message, name)


def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Any:
    """Raise unless `x` has this rank or a higher one: a `ValueError` if that is known at once."""
    return _require_rank(x, rank, operator.ge, " at least", message, name)


def _require_rank(
    x: Any, rank: Any, compare: Callable[[Any, Any], Any], relation: str, message: Any, name: str | None
) -> Any:
    x, rank, wanted = convert(x), to_static(rank), f"The tensor must have rank{relation}"
    if isinstance(rank, tuple):
        raise ValueError(f"`rank` must be a scalar, got {rank}")
    if x.dims is None or isinstance(rank, Tensor):
        return _require(
            compare(shaping.rank(x), rank), [message, wanted, rank, "but has shape", shaping.shape(x)], -1, name
        )
    if not compare(len(x.dims), rank):
        raise ValueError(f"{message or ''} {wanted} {rank}, got shape {x.shape}".strip())
    return None


def assert_rank_in(x: Any, ranks: Iterable[Any], message: Any = None, name: str | None = None) -> None:
    """Raise unless `x` has one of these ranks: a `ValueError` if that is known at once."""
    x, ranks = convert(x), [to_static(rank) for rank in ranks]
    if x.dims is None or any(isinstance(rank, Tensor) for rank in ranks):
        allowed = convert(ranks)
        holds = reductions.any_(comparison.equal(shaping.rank(x), allowed), 0)
        _require(holds, [message, "The tensor must have rank in", allowed, "but has shape", shaping.shape(x)], -1, name)
    elif len(x.dims) not in ranks:
        raise ValueError(f"{message or ''} The tensor must have rank in {ranks}, got shape {x.shape}".strip())


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raise a `ValueError` unless `tensor` is known to be a scalar."""
    if (tensor := convert(tensor)).dims != ():
        raise ValueError(f"{message or ''} The tensor must be a scalar, got shape {tensor.shape}".strip())


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Raise unless each pair's tensor has its shape: a `ValueError` if that is known at once.

    A size is a number, None or "." for any, or another symbol, which must stand for one size throughout. A first size
    of `...` or "*" stands for any leading axes. A scalar also fits a shape of one axis, as size 1.
    """
    found: dict[Any, Any] = {}
    for number, (value, shape) in enumerate(shapes.items() if isinstance(shapes, dict) else shapes):
        x, symbols = convert(value), () if shape is None else tuple(shape)
        is_open = shape is None or symbols[:1] in [(...,), ("*",)]
        symbols = symbols[is_open:]
        if ... in symbols or "*" in symbols:
            raise ValueError(f"Only the first size may be `...` or '*', got {shape!r}")
        problem = f"{message or ''} Tensor {number} must have shape {shape!r}.".strip()
        if is_open:
            assert_rank_at_least(x, len(symbols), problem, name)
        elif len(symbols) > 1:
            assert_rank(x, len(symbols), problem, name)
        else:
            assert_rank_in(x, [0, 1], problem, name)
            x, symbols = shaping.reshape(x, (-1,)), symbols or (1,)
        for axis, symbol in enumerate(symbols, -len(symbols)):
            if symbol is None or symbol == ".":
                continue
            size = shaping.shape(x)[axis] if x.dims is None or x.dims[axis] is None else x.dims[axis]
            wanted = int(symbol) if str(symbol).isdecimal() else found.setdefault(symbol, size)
            if isinstance(size, Tensor) or isinstance(wanted, Tensor):
                items = data or [problem, f"Axis {axis} must have size", wanted, "but has", size]
                _require(comparison.equal(size, wanted), items, summarize, name)
            elif size != wanted:
                raise ValueError(f"{problem} Axis {axis} must have size {wanted}, but has {size}.")


def assert_integer(x: Any, message: str | None = None, name: str | None = None) -> None:
    """Raise a `TypeError` unless `x` has an integer dtype."""
    if not (found := convert(x).dtype).is_integer:
        raise TypeError(f"{message or ''} {name or 'The tensor'} must be an integer, got {found.name}".strip())


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> dtypes.DType:
    """The one float dtype of `tensors` and `dtype`, which is float32 if there are none."""
    found = {dtypes.as_dtype(x) for x in [dtype, *(x.dtype for x in tensors or () if x is not None)] if x is not None}
    if len(found) > 1 or not all(x.is_floating for x in found):
        raise ValueError(f"The tensors must have one float dtype, got {sorted(x.name for x in found)}")
    return found.pop() if found else dtypes.float32


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `tensor` is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in dtypes.NUMBERS


def assert_type(tensor: Any, tf_type: Any, message: str | None = None, name: str | None = None) -> None:
    """Raise a `TypeError` unless `tensor` has this dtype."""
    wanted, found = dtypes.as_dtype(tf_type), (tensor if hasattr(tensor, "_type_spec") else convert(tensor)).dtype
    if found is not wanted:
        raise TypeError(f"{message or ''} {name or 'The tensor'} must be {wanted.name}, got {found.name}".strip())


def assert_proper_iterable(values: Any) -> None:
    """Raise a `TypeError` unless `values` is an iterable of items, and not itself a tensor, an array or text."""
    is_single = isinstance(values, Tensor | np.ndarray | str | bytes) or hasattr(values, "dense_shape")
    if is_single or not isinstance(values, Iterable):
        raise TypeError(f"`values` must be a list, a tuple or the like, got {type(values).__name__}")


@unary_elementwise
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, which must have no NaN or infinity. Its gradient is checked too."""
    return checks.check_numerics(tensor, message=message, name=name)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    """`x`, which must have no NaN or infinity."""
    return check_numerics(x, message, name)
