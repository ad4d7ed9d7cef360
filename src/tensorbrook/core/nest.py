"""`tf.nest`: flatten, rebuild and map over nested containers.

Each class is sorted once into a `_Kind`, which knows how to take its instances apart and put them together.
Anything without a kind is a leaf.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, MutableMapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.core.composite import ComponentSpec, CompositeTensor

Path: TypeAlias = tuple[Any, ...]
"""The indices, keys and field names that lead from the root of a structure to a leaf."""


class _Kind(NamedTuple):
    children: Callable[[Any], Iterable[Any]]
    keys: Callable[[Any], Iterable[Any]]
    rebuild: Callable[[Any, list[Any]], Any]


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(f"nest only supports dicts with sortable keys, got the keys {list(mapping)}") from None


def _rebuild_mapping(like: Mapping[Any, Any], values: list[Any]) -> Any:
    """Values arrive in the order of the sorted keys; the result keeps the original's order."""
    by_key = dict(zip(_sorted_keys(like), values, strict=True))
    ordered = {key: by_key[key] for key in like}
    cls: Any = type(like)
    if cls is dict:
        return ordered
    if not isinstance(like, MutableMapping):
        return cls(ordered)
    result = cls(like.default_factory) if cls is defaultdict else cls()  # type: ignore[attr-defined]
    for key, value in ordered.items():  # Not update(), which in a Counter adds.
        result[key] = value
    return result


def _attrs_names(value: Any) -> list[str]:
    return [field.name for field in type(value).__attrs_attrs__]


def _rebuild_attrs(like: Any, values: list[Any]) -> Any:
    fields = type(like).__attrs_attrs__
    return type(like)(**{field.alias: value for field, value in zip(fields, values, strict=True)})


def _positions(value: Any) -> range:
    return range(len(value))


_SEQUENCE = _Kind(iter, _positions, lambda like, values: type(like)(values))
_VIEW = _Kind(iter, _positions, lambda _, values: values)
_NAMEDTUPLE = _Kind(iter, lambda value: value._fields, lambda like, values: type(like)(*values))
_MAPPING = _Kind(lambda value: [value[key] for key in _sorted_keys(value)], _sorted_keys, _rebuild_mapping)
_ATTRS = _Kind(lambda value: [getattr(value, name) for name in _attrs_names(value)], _attrs_names, _rebuild_attrs)
_CUSTOM = _Kind(
    lambda value: value.__tf_flatten__()[1],
    lambda value: _positions(value.__tf_flatten__()[1]),
    lambda like, values: like.__tf_unflatten__(like.__tf_flatten__()[0], tuple(values)),
)
_COMPOSITE = _Kind(
    lambda value: [value._type_spec._to_components(value)],
    lambda value: [value._type_spec.value_type.__name__],
    lambda like, values: like._type_spec._from_components(values[0]),
)
_SPEC = _Kind(
    lambda spec: [spec._component_specs],
    lambda spec: [spec.value_type.__name__],
    lambda spec, values: spec._from_components(values[0]),
)


def _classify(cls: type) -> _Kind | None:
    if issubclass(cls, str | bytes):
        return None
    if issubclass(cls, Mapping):
        return _MAPPING
    if hasattr(cls, "__attrs_attrs__"):
        return _ATTRS
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _NAMEDTUPLE
    if hasattr(cls, "__tf_flatten__") and hasattr(cls, "__tf_unflatten__"):
        return _CUSTOM
    if issubclass(cls, MappingView | range):
        return _VIEW
    return _SEQUENCE if issubclass(cls, Sequence) else None


def _classify_expanded(cls: type) -> _Kind | None:
    if issubclass(cls, CompositeTensor):
        return _COMPOSITE
    if issubclass(cls, ComponentSpec) and cls._is_composite:
        return _SPEC
    return _classify(cls)


_Classifier: TypeAlias = Callable[[type], _Kind | None]

# Bounded, so that classes made in a loop can be freed.
_plain_kind: _Classifier = functools.lru_cache(1024)(_classify)
_expanded_kind: _Classifier = functools.lru_cache(1024)(_classify_expanded)


def _classifier(expand_composites: bool) -> _Classifier:
    return _expanded_kind if expand_composites else _plain_kind


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that nest looks into. Strings, sets, arrays and tensors are leaves."""
    return _plain_kind(type(seq)) is not None


def children(value: Any) -> list[tuple[Any, Any]]:
    """The key and value of each item in one container."""
    kind = _plain_kind(type(value))
    return list(zip(kind.keys(value), kind.children(value), strict=True)) if kind else []


def with_children(like: Any, values: list[Any]) -> Any:
    """A container like `like`, of other items."""
    kind = _plain_kind(type(like))
    return kind.rebuild(like, values) if kind else like


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves of `structure`, depth first, taking a mapping's values in the order of its sorted keys."""
    leaves: list[Any] = []
    _collect((structure,), _classifier(expand_composites), leaves)
    return leaves


def _collect(values: Iterable[Any], kind_of: _Classifier, leaves: list[Any]) -> None:
    for value in values:
        kind = kind_of(type(value))
        if kind is None:
            leaves.append(value)
        else:
            _collect(kind.children(value), kind_of, leaves)


def flatten_with_paths(structure: Any, expand_composites: bool = False) -> list[tuple[Path, Any]]:
    """Return `(path, leaf)` for each leaf, in the order of `flatten`."""
    return list(_walk((), structure, _classifier(expand_composites)))


def _walk(path: Path, value: Any, kind_of: _Classifier) -> Iterator[tuple[Path, Any]]:
    kind = kind_of(type(value))
    if kind is None:
        yield path, value
    else:
        for key, child in zip(kind.keys(value), kind.children(value), strict=True):
            yield from _walk((*path, key), child, kind_of)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    """Return a structure like `structure` whose leaves are the items of `flat_sequence`: `flatten` undone."""
    if not is_nested(flat_sequence):
        raise TypeError(f"pack_sequence_as: flat_sequence must be a sequence, got {type(flat_sequence).__name__}")
    kind_of = _classifier(expand_composites)
    leaves = iter(flat_sequence)
    try:
        (packed,) = _refill((structure,), kind_of, leaves)
    except StopIteration:
        pass
    else:
        if next(leaves, leaves) is leaves:
            return packed
    raise ValueError(
        f"Could not pack sequence. Structure had {len(flatten(structure, expand_composites))} atoms, "
        f"but flat_sequence had {len(flat_sequence)} items. Structure: {_outline(structure)}"
    )


def _refill(values: Iterable[Any], kind_of: _Classifier, leaves: Iterator[Any]) -> list[Any]:
    packed = []
    for value in values:
        kind = kind_of(type(value))
        if kind is None:
            packed.append(next(leaves))
        else:
            packed.append(kind.rebuild(value, _refill(kind.children(value), kind_of, leaves)))
    return packed


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    """Call `func` on corresponding leaves of the structures, and return the results laid out like the first.

    The keywords `check_types` and `expand_composites` mean what they do in `assert_same_structure`.
    """
    check_types = kwargs.pop("check_types", True)
    expand_composites = kwargs.pop("expand_composites", False)
    if not callable(func):
        raise TypeError(f"func must be callable, got: {func!r}")
    if not structure:
        raise ValueError("Must provide at least one structure")
    if kwargs:
        raise ValueError(f"Only valid keyword arguments are `check_types` and `expand_composites`, not {list(kwargs)}")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    results = [func(*leaves) for leaves in zip(*columns, strict=True)]
    return pack_sequence_as(structure[0], results, expand_composites)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raise ValueError unless the two are nested alike, and TypeError if their containers' classes differ.

    Without `check_types`, only the number of children counts at each level.
    """
    if found := _difference(nest1, nest2, check_types, _classifier(expand_composites)):
        error, reason = found
        raise error(
            f"The two structures don't have the same nested structure: {reason}.\n"
            f"First structure: {_outline(nest1)}\nSecond structure: {_outline(nest2)}"
        )


def _difference(a: Any, b: Any, check_types: bool, kind_of: _Classifier) -> tuple[type[Exception], str] | None:
    kind_a, kind_b = kind_of(type(a)), kind_of(type(b))
    if kind_a is None and kind_b is None:
        return None
    if kind_a is None or kind_b is None:
        leaf, container = (a, b) if kind_a is None else (b, a)
        return ValueError, f"{_outline(container)} is a sequence, while the {type(leaf).__name__} beside it is not"
    if kind_a in (_COMPOSITE, _SPEC) and kind_b in (_COMPOSITE, _SPEC):
        spec_a, spec_b = (getattr(each, "_type_spec", each)._without_tensor_names() for each in (a, b))
        if spec_a.most_specific_common_supertype([spec_b]) is None:
            return ValueError, f"the type specs {spec_a} and {spec_b} are incompatible"
    elif check_types:
        if not _interchangeable(a, b):
            return TypeError, f"one has a {type(a).__name__} where the other has a {type(b).__name__}"
        if kind_a is _MAPPING and a.keys() != b.keys():
            return ValueError, f"the dictionaries don't have the same set of keys, {list(a)} and {list(b)}"
    children_a, children_b = list(kind_a.children(a)), list(kind_b.children(b))
    if len(children_a) != len(children_b):
        return ValueError, f"one has {len(children_a)} elements where the other has {len(children_b)}"
    for child_a, child_b in zip(children_a, children_b, strict=True):
        if found := _difference(child_a, child_b, check_types, kind_of):
            return found
    return None


def _interchangeable(a: Any, b: Any) -> bool:
    """All lists count as one class, as do all mappings, and namedtuples with the same name and fields."""
    if type(a) is type(b) or any(isinstance(a, cls) and isinstance(b, cls) for cls in (list, Mapping)):
        return True
    named = hasattr(a, "_fields") and hasattr(b, "_fields")
    return named and type(a).__name__ == type(b).__name__ and a._fields == b._fields


def _outline(value: Any) -> str:
    """Show a structure with a dot for each leaf. User classes aren't rebuilt, as they may check their fields."""
    kind = _plain_kind(type(value))
    if kind is None:
        return "."
    parts = [_outline(child) for child in kind.children(value)]
    if kind in (_MAPPING, _NAMEDTUPLE, _ATTRS):
        parts = [f"{key}={part}" for key, part in zip(kind.keys(value), parts, strict=True)]
    return f"{type(value).__name__}({', '.join(parts)})"
