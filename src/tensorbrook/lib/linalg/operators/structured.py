"""What the built-in operators share: their making, their shapes, and crossing functions and loops as tensors."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from tensorbrook.core import dtypes, nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import Dimension, TensorShape
from tensorbrook.lib import arrays
from tensorbrook.lib.linalg.operators.base import HINTS, KINDS, LinearOperator, implied
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.elementwise import log
from tensorbrook.lib.math.reductions import reduce_sum
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.linalg.matrices import adj
from tensorbrook.ops.statics import Size, joined
from tensorbrook.variables import Variable

# `measure(x, count)` gives the batch shape of a tensor or operator, and then the lengths of its last `count` axes.
# One measure gives static shapes and another tensors, so that an operator states its shape once for both.
Measure: TypeAlias = Callable[[Any, int], tuple[Any, ...]]

# Batch shapes, which broadcast, and the numbers of rows and columns.
Extent: TypeAlias = tuple[Sequence[Any], Any, Any]


def _statically(x: Any, count: int) -> tuple[Any, ...]:
    shape = TensorShape(x.shape)
    return shape[: -count or None], *(Dimension(shape[axis]) for axis in range(-count, 0))


def _dynamically(x: Any, count: int) -> tuple[Any, ...]:
    shape = x.shape_tensor() if isinstance(x, LinearOperator) else arrays.shape(x)
    return shape[: -count or None], *(shape[axis] for axis in range(-count, 0))


def _static_batch(batch: Any) -> TensorShape:
    """A shape that is a symbolic tensor tells only its rank."""
    if not isinstance(batch, Tensor):
        return TensorShape(batch)
    return TensorShape(None if batch.shape[0] is None else [None] * batch.shape[0])


def size_of(operator: LinearOperator, axis: int) -> Size:
    """The number of rows (-2) or columns (-1): a number if it is known, and otherwise a tensor."""
    known: int | None = operator.shape[axis]
    return operator.shape_tensor()[axis] if known is None else known


def held(value: Any, what: str, rank: int) -> Any:
    """An operator's argument as a tensor. A variable stays one, so that the operator follows it."""
    x = value if is_tensor_like(value) else convert(value)
    if TensorShape(x.shape).rank in range(rank):
        raise ValueError(f"{what} must have rank {rank} or more, got shape {x.shape}")
    return x


def common_dtype(parts: Iterable[Any]) -> dtypes.DType:
    """The one dtype of an operator's parts."""
    found = {dtypes.as_dtype(part.dtype) for part in parts}
    if len(found) != 1:
        refusal = TypeError if found else ValueError
        raise refusal(f"An operator needs parts of one dtype, got {sorted(dtype.name for dtype in found)}")
    return found.pop()


def log_abs_product(values: Tensor) -> Tensor:
    """The logarithm of the magnitude of the product along the last axis, in the same dtype."""
    return convert(cast(reduce_sum(log(abs(values)), -1), values.dtype))


def with_last(x: Tensor, count: int, *sizes: Size) -> Tensor:
    """`x` with its last `count` axes reshaped."""
    return arrays.reshape(x, joined(shape_of(x)[:-count], sizes))


class Structured(LinearOperator, CompositeTensor):
    """A built-in operator."""

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.__name__.removeprefix("LinearOperator"), cls)

    def _define(self, arguments: dict[str, Any], dtype: Any, **facts: bool | None) -> None:
        """Finish making an operator, from its constructor's `locals()` and the hints that it knows for itself."""
        hints = {hint: arguments[hint] for hint in HINTS}
        for hint, fact in facts.items():
            hints[hint] = implied(hints[hint], fact is not None, f"{hint} must be {fact} for this operator", bool(fact))
        parameters = {key: value for key, value in arguments.items() if key not in ("self", "__class__")}
        LinearOperator.__init__(self, dtype, name=arguments["name"], parameters=parameters, **hints)
        self._shape()  # refuses parts whose batches don't broadcast

    @abstractmethod
    def _extent(self, measure: Measure) -> Extent: ...

    @abstractmethod
    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        """The product with x."""

    def _into(self, rhs: Tensor, adjoint: bool) -> Tensor:
        """The product of the inverse with `rhs`."""
        return super()._solve(rhs, adjoint)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._times(adj(x) if adjoint_arg else x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._into(adj(rhs) if adjoint_arg else rhs, adjoint)

    def _shape(self) -> TensorShape:
        batches, *sizes = self._extent(_statically)
        batch = functools.reduce(arrays.broadcast_static_shape, map(_static_batch, batches))
        return batch.concatenate([None if isinstance(size, Tensor) else size for size in sizes])

    def _shape_tensor(self) -> Tensor:
        batches, *sizes = self._extent(_dynamically)
        batch = functools.reduce(arrays.broadcast_dynamic_shape, (convert(b, dtypes.int32) for b in batches))
        return arrays.concat([batch, sizes], 0)

    def _remade(self, **changes: Any) -> LinearOperator:
        """An operator like this, but for some of its arguments."""
        return type(self)(**self._parameters | changes)

    def _batched(self, x: Any, *sizes: Size) -> Tensor:
        """`x` broadcast to the batch shape, followed by `sizes`."""
        return arrays.broadcast_to(convert(x, self.dtype), joined(self.batch_shape_tensor(), sizes))

    @property
    def _type_spec(self) -> OperatorSpec:
        return OperatorSpec(type(self), nest.map_structure(_spec_of, self._parameters))


def _is_component(value: Any) -> bool:
    return isinstance(value, Tensor | Variable | CompositeTensor)


def _spec_of(value: Any) -> Any:
    if isinstance(value, CompositeTensor) and not isinstance(value, Variable):
        return value._type_spec
    return TensorSpec(value.shape, value.dtype) if _is_component(value) else value


class OperatorSpec(TypeSpec):
    """Describes operators of one class, by their constructor's arguments with a spec in place of each tensor."""

    def __init__(self, kind: type[Structured], arguments: dict[str, Any]) -> None:
        self._kind, self._arguments = kind, arguments

    @property
    def value_type(self) -> type:
        """The class of the operators."""
        return self._kind

    def _serialize(self) -> Any:
        return self._kind, self._arguments

    @property
    def _component_specs(self) -> list[TypeSpec]:
        return [leaf for leaf in nest.flatten(self._arguments) if isinstance(leaf, TypeSpec)]

    def _to_components(self, value: LinearOperator) -> list[Any]:
        return list(filter(_is_component, nest.flatten(value.parameters)))

    def _from_components(self, components: Any) -> LinearOperator:
        rest = iter(components)
        return self._kind(**nest.map_structure(lambda x: next(rest) if isinstance(x, TypeSpec) else x, self._arguments))
