"""Ops that raise when a tensor's values are wrong."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, Mask, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import batch_along
from tensorbrook.prim import Value


@op("Assert", effect=Effect.EXTERNAL)
def assert_(condition: Mask, data: list[AnyArray], *, summarize: int = 3, text: tuple[str, ...] = ()) -> None:
    """Raise unless every element of `condition` holds.

    The message shows `data`, with a piece of `text` before each tensor and after the last. Text is an attribute because
    a string operand would keep the check out of compiled code.
    """
    if condition.all():
        return
    where = ""
    if condition.size > 1:
        index = tuple(np.argwhere(~condition)[0].tolist())
        where = f" at index {list(index)}"
        data = [_element(x, condition, index) for x in data]
    shown = [_summary(x, summarize) for x in data]
    parts = (part for pair in itertools.zip_longest(text, shown) for part in pair if part)
    raise OperandError(f"assertion failed{where}: {' '.join(parts)}")


def _element(x: NDArray, condition: NDArray, index: tuple[int, ...]) -> NDArray:
    """The element of `x` that met this one of `condition`, if `x` broadcasts to it."""
    sizes = zip(reversed(x.shape), reversed(condition.shape), strict=False)
    fits = x.ndim <= condition.ndim and all(size in (1, wanted) for size, wanted in sizes)
    return np.asarray(np.broadcast_to(x, condition.shape)[index], x.dtype) if fits else x


def _summary(x: NDArray, limit: int) -> str:
    items = x.flat[: None if limit < 0 else limit]
    words = [item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items]
    return f"[{' '.join(words)}{'...' if len(words) < x.size else ''}]"


@assert_.shape_rule
def assert_shape(condition: TensorType, data: list[TensorType], **attrs: Any) -> None:
    if any(not x.dtype.is_numpy_compatible for x in data):
        raise OperandError("`data` must be tensors that can be printed, got a resource or variant")


@assert_.lowering
def lower_assert(condition: Value, data: list[Value], **attrs: Any) -> None:
    prim.check(condition)


@op("CheckNumerics", dtypes.FLOATS, effect=Effect.EXTERNAL, widens=True)
def check_numerics(tensor: Array, *, message: str) -> Array:
    """`tensor`, which must have no NaN or infinity."""
    if not np.isfinite(tensor).all():
        found = " and ".join(kind for kind, test in (("Inf", np.isinf), ("NaN", np.isnan)) if test(tensor).any())
        raise OperandError(f"{message} : Tensor had {found} values")
    return tensor


@check_numerics.shape_rule
def check_numerics_shape(tensor: TensorType, *, message: str) -> TensorType:
    return tensor


@check_numerics.gradient
def check_numerics_gradient(dy: Tensor, message: str) -> Tensor:
    return check_numerics(dy, message=f"In the gradient of {message}")


@check_numerics.lowering
def lower_check_numerics(tensor: Value, *, message: str) -> Value:
    prim.check(abs(tensor) < np.inf)
    return tensor


batch_along(assert_, check_numerics)
