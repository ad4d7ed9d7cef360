"""What the string kernels share.

They are quick by never running Python code for each string. Either `map` applies a built-in method, or the strings are
joined and NumPy works on the bytes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import Shape, TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.batching import batch_along

STRING = frozenset({dtypes.string})


def listed(x: NDArray) -> list[Any]:
    """The elements, in order."""
    elements: list[Any] = x.ravel().tolist()
    return elements


def collected(elements: Iterable[Any], shape: Shape, dtype: Any = object) -> NDArray:
    """An array of these elements, which are strings by default."""
    return np.fromiter(elements, dtype, math.prod(shape)).reshape(shape)


def lengths_of(sequences: Collection[Any]) -> NDArray:
    """The length of each."""
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def pieces(whole: Any, starts: NDArray, ends: NDArray) -> list[Any]:
    """`whole[start:end]` for each pair."""
    return [whole[start:end] for start, end in zip(listed(starts), listed(ends), strict=True)]


def encoded(attribute: str) -> bytes:
    """The bytes of a string attribute, which need not be UTF-8."""
    return attribute.encode(errors="surrogateescape")


def shown(string: bytes) -> str:
    """A string as a message quotes it."""
    return repr(string[:80].decode(errors="backslashreplace")) + "..." * (len(string) > 80)


def require_one_of(choices: Collection[str], given: str, what: str) -> None:
    """Refuse an attribute that is not among its choices."""
    if given not in choices:
        raise OperandError(f"{what} must be one of {', '.join(map(repr, choices))}; got {given!r}")


def per_element(
    name: str,
    result: DType | None = dtypes.string,
    *,
    accepts: frozenset[DType] = STRING,
    check: Callable[..., object] | None = None,
) -> Callable[[Callable[..., Any]], Op]:
    """Define an op on each element of its one operand. `check` is given the attributes, to refuse bad ones."""

    def shape_rule(input: TensorType, **attrs: Any) -> TensorType:
        if check is not None:
            check(**attrs)
        return TensorType(result or attrs["out_type"], input.dims)

    def define(kernel: Callable[..., Any]) -> Op:
        op = Op(name, kernel, dtypes=accepts, widens=True)
        op.shape_rule(shape_rule)
        op.no_gradient()
        batch_along(op)
        return op

    return define
