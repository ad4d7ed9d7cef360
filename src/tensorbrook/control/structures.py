"""Nests of values as flat tensors, with names for them in the errors of conds and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tensorbrook.control.tensor_array import TensorArray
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


def made_like(structure: Any, other: Any) -> Any:
    """`structure`, with composite tensors that can also carry their counterparts in `other`."""
    mine, theirs = nest.flatten(structure), nest.flatten(other)
    if len(mine) != len(theirs) or not any(isinstance(x, CompositeTensor) for x in mine):
        return structure
    pairs = zip(mine, theirs, strict=True)
    return nest.pack_sequence_as(
        structure, [x._like(y) if isinstance(x, CompositeTensor) and type(x) is type(y) else x for x, y in pairs]
    )


def covering(structure: Any, *others: Any) -> Any:
    """What to rebuild the results of branches as. Their composite tensors' specs may differ, as in their shapes."""

    def common(first: Any, *rest: Any) -> Any:
        if not isinstance(first, CompositeTensor) or isinstance(first, TensorArray):
            return first
        spec, specs = first._type_spec, [x._type_spec for x in rest]
        if all(spec == other for other in specs):
            return first
        shared = spec.most_specific_common_supertype(specs)
        if shared is None:
            raise TypeError(located(f"Every branch must give the same type of value, got {[spec, *specs]}"))
        return shared

    return nest.pack_sequence_as(structure, list(map(common, *map(nest.flatten, (structure, *others)))))


def check_rebuilds(before: Any, after: Any, name: str) -> None:
    """Refuse a step that changes what is static about a composite tensor, where its components do not show that."""
    for old, new in zip(nest.flatten(before), nest.flatten(after), strict=True):
        if isinstance(old, CompositeTensor) and not old._type_spec._rebuilds(new._type_spec):
            problem = f"`{name}` is {old._type_spec} before the loop, but {new._type_spec} after a step."
            raise ValueError(located(f"{problem} Give a spec that suits both in `shape_invariants`."))
