"""`TensorShape`, the public face of a partly known shape. Internals pass the plain tuples called `Dims`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex, TypeAlias, overload

Dims: TypeAlias = tuple[int | None, ...] | None
"""A shape as a tuple, with `None` for an unknown size; `None` itself when even the rank is unknown."""


def _as_size(value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, Dimension):
        return value.value
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(
            f"Dimension value must be integer or None or have an __index__ method, got {value!r} "
            f"of type {type(value).__name__}"
        ) from None
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


def _sizes_agree(a: int | None, b: int | None) -> bool:
    return a is None or b is None or a == b


def _on_sizes(combine: Callable[[int, int], Any], finish: Callable[[Any], Any]) -> Callable[[Dimension, Any], Any]:
    """Make a binary operator of Dimension, for which an unknown operand gives an unknown result."""

    def method(self: Dimension, other: Any) -> Any:
        try:
            size = _as_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        return finish(None if self.value is None or size is None else combine(self.value, size))

    return method


def _arithmetic(combine: Callable[[int, int], int]) -> Callable[[Dimension, Any], Any]:
    return _on_sizes(combine, lambda size: Dimension(size))  # noqa: PLW0108 - the class does not exist yet


def _comparison(compare: Callable[[int, int], bool]) -> Callable[[Dimension, Any], Any]:
    return _on_sizes(compare, lambda answer: answer)


class Dimension:
    """One size, possibly unknown, as TensorFlow 1 held it. Comparing an unknown size gives `None`."""

    __slots__ = ("_value",)

    def __init__(self, value: SupportsIndex | None) -> None:
        self._value = _as_size(value)

    @property
    def value(self) -> int | None:
        """The size, or `None` if it is unknown."""
        return self._value

    def is_compatible_with(self, other: SupportsIndex | None) -> bool:
        """Whether the two could be the same size."""
        return _sizes_agree(self._value, _as_size(other))

    def assert_is_compatible_with(self, other: SupportsIndex | None) -> None:
        """Raise ValueError unless the two could be the same size."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: SupportsIndex | None) -> Dimension:
        """Return whichever of two compatible sizes is known."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self._value is None else self._value)

    def __index__(self) -> int:
        if self._value is None:
            raise TypeError("An unknown Dimension has no integer value")
        return self._value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __repr__(self) -> str:
        return f"Dimension({self._value})"

    def __str__(self) -> str:
        return "?" if self._value is None else str(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self._value,)

    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda a, b: b - a)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda a, b: b // a)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(lambda a, b: b % a)


def dimension_value(dimension: Any) -> Any:
    """The size of a `Dimension`; an int or None as it is."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """One axis of a shape, as a `Dimension`."""
    return Dimension(None if shape.rank is None else shape[index])


def as_dims(shape: Any) -> Dims:
    """Check and convert anything that `TensorShape` accepts."""
    if isinstance(shape, tuple | list):
        return tuple([size if type(size) is int and size >= 0 else _as_size(size) for size in shape])
    if isinstance(shape, TensorShape):
        return shape._dims
    if shape is None:
        return None
    try:
        sizes = iter(shape)
    except TypeError:
        return (_as_size(shape),)
    return tuple(map(_as_size, sizes))


class TensorShape:
    """The shape of a tensor, of which some sizes, or even the rank, may be unknown.

    `dims` is a sequence of sizes with `None` for an unknown one, a single size, or `None` for an unknown rank.
    """

    __slots__ = ("_dims",)

    def __init__(self, dims: Any) -> None:
        self._dims: Dims = as_dims(dims)

    @classmethod
    def of(cls, dims: Dims) -> TensorShape:
        """Wrap a tuple that is already valid, without checking it."""
        shape = object.__new__(cls)
        shape._dims = dims
        return shape

    @property
    def as_dims(self) -> Dims:
        """The shape as a plain tuple, or `None` if the rank is unknown."""
        return self._dims

    @property
    def rank(self) -> int | None:
        """The number of dimensions, or `None` if it is unknown."""
        return None if self._dims is None else len(self._dims)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """The sizes as `Dimension` objects, or `None` if the rank is unknown."""
        return None if self._dims is None else [Dimension(size) for size in self._dims]

    def as_list(self) -> list[int | None]:
        """Return the sizes as a list. The rank must be known."""
        if self._dims is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self._dims)

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self._dims is not None and None not in self._dims

    def num_elements(self) -> int | None:
        """Return the product of the sizes, or `None` unless all of them are known."""
        if self._dims is None or None in self._dims:
            return None
        return math.prod(size for size in self._dims if size is not None)

    def concatenate(self, other: Any) -> TensorShape:
        """Return this shape's dimensions followed by those of `other`."""
        tail = as_dims(other)
        return TensorShape.of(None if self._dims is None or tail is None else self._dims + tail)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some fully known shape fits both. This is not transitive."""
        mine, theirs = self._dims, as_dims(other)
        return mine is None or theirs is None or (len(mine) == len(theirs) and all(map(_sizes_agree, mine, theirs)))

    def merge_with(self, other: Any) -> TensorShape:
        """Return the shape that holds what either of two compatible shapes knows."""
        other = TensorShape(other)
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {other} are not compatible")
        if self._dims is None or other._dims is None:
            return TensorShape.of(other._dims if self._dims is None else self._dims)
        return TensorShape.of(tuple(b if a is None else a for a, b in zip(self._dims, other._dims, strict=True)))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Return the shape that holds only what both shapes agree on."""
        mine, theirs = self._dims, as_dims(other)
        if mine is None or theirs is None or len(mine) != len(theirs):
            return TensorShape.of(None)
        return TensorShape.of(tuple(a if a == b else None for a, b in zip(mine, theirs, strict=True)))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether `other` is a TensorShape that fits every tensor that this one fits."""
        return isinstance(other, TensorShape) and self.most_specific_compatible_shape(other)._dims == other._dims

    def most_specific_common_supertype(self, others: Iterable[Any]) -> TensorShape | None:
        """Return the tightest shape of which all are subtypes, or `None` if one is not a TensorShape."""
        common = self
        for other in others:
            if not isinstance(other, TensorShape):
                return None
            common = common.most_specific_compatible_shape(other)
        return common

    def with_rank(self, rank: int | None) -> TensorShape:
        """Return this shape with the given rank, or raise ValueError if it has another."""
        if rank is None:
            return self
        self.assert_has_rank(rank)
        return TensorShape.of((None,) * rank) if self._dims is None else self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """Return this shape, or raise ValueError if its rank is known to be lower."""
        if self._dims is not None and len(self._dims) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """Return this shape, or raise ValueError if its rank is known to be higher."""
        if self._dims is not None and len(self._dims) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raise ValueError if the rank is known to be another."""
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        """Raise ValueError if the two ranks are known to differ."""
        other = TensorShape(other)
        if not _sizes_agree(self.rank, other.rank):
            raise ValueError(f"Shapes {self} and {other} must have the same rank")

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise ValueError unless some fully known shape fits both."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {other} are incompatible")

    def assert_is_fully_defined(self) -> None:
        """Raise ValueError unless the rank and every size are known."""
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    @overload
    def __getitem__(self, key: SupportsIndex) -> int | None: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | TensorShape | None:
        if not isinstance(key, slice):
            return None if self._dims is None else self._dims[key]
        if self._dims is not None:
            return TensorShape.of(self._dims[key])
        if key.step is not None:
            raise ValueError("Cannot slice a shape of unknown rank with a step.")
        start = key.start or 0
        counted_from_the_end = key.stop is None or start < 0 or key.stop < 0
        return TensorShape.of(None if counted_from_the_end else (None,) * (key.stop - start))

    def __len__(self) -> int:
        if self._dims is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self._dims)

    def __iter__(self) -> Iterator[int | None]:
        if self._dims is None:
            raise ValueError("Cannot iterate over a shape with unknown rank.")
        return iter(self._dims)

    def __bool__(self) -> bool:
        return self._dims is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == as_dims(other)
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._dims)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)
