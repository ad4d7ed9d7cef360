"""What the ordinary functions that take a sparse tensor do with one."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, nest
from tensorbrook.core.overloads import overload
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays, printing
from tensorbrook.lib.math import arithmetic, casts, counting, elementwise
from tensorbrook.lib.sparse.counting import dense_bincount
from tensorbrook.lib.sparse.tensor import SparseTensor
from tensorbrook.ops.reductions import prod

# These take zero to zero, so the elements that have no entry need none afterwards.
_KEEP_ZEROS = (
    arithmetic.abs_,
    casts.cast,
    elementwise.asin,
    elementwise.asinh,
    elementwise.atan,
    elementwise.atanh,
    elementwise.erf,
    elementwise.expm1,
    elementwise.log1p,
    elementwise.negative,
    elementwise.sign,
    elementwise.sin,
    elementwise.sinh,
    elementwise.sqrt,
    elementwise.square,
    elementwise.tan,
    elementwise.tanh,
)


def _on_values(function: Callable[..., Tensor], x: SparseTensor, *args: Any, **kwargs: Any) -> SparseTensor:
    return x.with_values(function(x.values, *args, **kwargs))


for _function in _KEEP_ZEROS:
    overload(SparseTensor, _function)(functools.partial(_on_values, _function))

overload(SparseTensor, counting.bincount)(dense_bincount)


@overload(SparseTensor, elementwise.multiply)
def _multiply(x: Any, y: Any, name: str | None = None) -> SparseTensor:
    product: SparseTensor = x * y if isinstance(x, SparseTensor) else y * x
    return product


@overload(SparseTensor, arrays.shape)
def _shape(input: SparseTensor, out_type: Any = None, name: str | None = None) -> Any:
    return casts.cast(input.parts[2], out_type or dtypes.int32, name)


@overload(SparseTensor, arrays.size)
def _size(input: SparseTensor, out_type: Any = None, name: str | None = None) -> Any:
    return casts.cast(prod(input.parts[2], 0), out_type or dtypes.int32, name)


@overload(SparseTensor, arrays.rank)
def _rank(input: SparseTensor, name: str | None = None) -> Tensor:
    return arrays.size(input.parts[2], name=name)


_Printed = collections.namedtuple("SparseTensor", ["indices", "values", "shape"])  # type: ignore[name-match]


@overload(SparseTensor, printing.print_)
def _print(*inputs: Any, **options: Any) -> Any:
    shown = nest.map_structure(lambda x: _Printed(*x.parts) if isinstance(x, SparseTensor) else x, inputs)
    return printing.print_(*shown, **options)
