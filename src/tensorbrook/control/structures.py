"""Nests of values as flat tensors, with names for them in the errors of conds and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.location import user_location
from tensorbrook.core.tensor import Tensor


def leaves(structure: Any) -> list[Any]:
    """The leaves of a nest, and the components of its composite tensors."""
    return nest.flatten(structure, expand_composites=True)


def rebuilt(structure: Any, tensors: Sequence[Tensor]) -> Any:
    """`structure`, with `tensors` in place of the leaves that are not None."""
    rest = iter(tensors)
    flat = [None if leaf is None else next(rest) for leaf in leaves(structure)]
    return nest.pack_sequence_as(structure, flat, expand_composites=True)


def leaf_names(structure: Any, root: str, names: Sequence[str] | None = None) -> list[str]:
    """A name for each leaf. `names`, if given, are those of the structure's own items."""
    if names is None:
        return list(_paths(structure, root))
    return [path for name, item in zip(names, structure, strict=True) for path in _paths(item, name)]


def _paths(structure: Any, name: str) -> Iterator[str]:
    if nest.is_nested(structure) and not isinstance(structure, CompositeTensor):
        for key, item in nest.children(structure):
            yield from _paths(item, f"{name}[{key!r}]")
    else:
        yield from [name] * len(leaves(structure))


def as_tensor(value: Any, name: str, hint: DType | None = None) -> Tensor:
    """A leaf as a tensor."""
    try:
        return convert(value, hint=hint)
    except (TypeError, ValueError) as error:
        raise TypeError(located(f"`{name}` must be a tensor or convert to one, got {value!r}. {error}")) from None


def located(message: str) -> str:
    """A message, and the line of the user's program that is running."""
    location = user_location()
    return f"{message}\n{location}" if location else message


def outline(structure: Any) -> str:
    """A nest as errors show it."""
    return repr(nest.map_structure(_Outline, structure))


class _Outline:
    def __init__(self, leaf: Any) -> None:
        self._text = str(leaf.type) if isinstance(leaf, Tensor) else repr(leaf)

    def __repr__(self) -> str:
        return self._text


def same_structure(a: Any, b: Any) -> bool:
    """Whether two nests are laid out alike. A list is like a tuple."""
    try:
        nest.assert_same_structure(a, b, check_types=False)
    except (TypeError, ValueError):
        return False
    return all(
        type(x) is type(y) and len(leaves(x)) == len(leaves(y))
        for x, y in zip(nest.flatten(a), nest.flatten(b), strict=True)
        if isinstance(x, CompositeTensor) or isinstance(y, CompositeTensor)
    )
