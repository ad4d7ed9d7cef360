"""Elements as users see them, which are nests of tensors and composite tensors, and their specs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core import dtypes, nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec, TypeSpec, spec_of
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.data.chunks import Element
from tensorbrook.lib.sparse.tensor import SparseTensorValue, as_sparse


class NoneTensorSpec(TypeSpec):
    """The type of a `None` in an element."""

    @property
    def value_type(self) -> type:
        """`NoneType`."""
        return type(None)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether this is None, or its spec."""
        return spec_or_value is None or isinstance(spec_or_value, NoneTensorSpec)

    def _serialize(self) -> tuple[()]:
        return ()

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return []

    def _to_components(self, value: None) -> list[Tensor]:
        return []

    def _from_components(self, components: Any) -> None:
        return None

    def _batch(self, batch_size: int | None) -> NoneTensorSpec:
        return self

    def _unbatch(self) -> NoneTensorSpec:
        return self


def normalized(value: Any, specs: Any = None) -> Any:
    """A nest of tensors, composite tensors and None. A list is one tensor. `specs` gives Python's numbers dtypes."""
    if value is None or isinstance(value, Tensor | CompositeTensor):
        return value
    if isinstance(value, SparseTensorValue):
        return as_sparse(value)
    if isinstance(value, list | range) or not nest.is_nested(value):
        return convert(value, hint=getattr(specs, "dtype", None))
    inner = dict(nest.children(specs))
    return nest.with_children(value, [normalized(item, inner.get(key)) for key, item in nest.children(value)])


def specs_of(element: Any) -> Any:
    """The specs of a normalised element."""
    return nest.map_structure(lambda x: NoneTensorSpec() if x is None else spec_of(x), element)


def tensors_of(element: Any) -> list[Tensor]:
    """The flat tensors of a normalised element."""
    return [convert(x) for x in nest.flatten(element, expand_composites=True) if x is not None]


def types_of(specs: Any) -> tuple[TensorType, ...]:
    """The types of an element's flat tensors."""
    return tuple(TensorType(x.dtype, x.shape.as_dims) for x in nest.flatten(specs, expand_composites=True))


def packed(specs: Any, tensors: Sequence[Tensor]) -> Any:
    """The element that has these flat tensors."""
    return nest.pack_sequence_as(specs, list(tensors), expand_composites=True)


def packer(specs: Any, leaf: Callable[[Any], Any] = wrap) -> Callable[[Element], Any]:
    """The quickest way from an element's arrays to its nest, with `leaf` of each dense one."""
    if isinstance(specs, TensorSpec):
        return lambda arrays: leaf(arrays[0])
    if type(specs) is tuple and all(isinstance(spec, TensorSpec) for spec in specs):
        return lambda arrays: tuple(map(leaf, arrays))
    if not nest.is_nested(specs):
        return lambda arrays: packed(specs, list(map(wrap, arrays)))
    keys, children = [key for key, _ in nest.children(specs)], [spec for _, spec in nest.children(specs)]
    parts = [(packer(spec, leaf), span) for spec, span in zip(children, spans(children), strict=True)]
    if type(specs) is dict:
        by_key = dict(zip(keys, parts, strict=True))
        ordered = [(key, *by_key[key]) for key in specs]
        return lambda arrays: {key: pack(arrays[span]) for key, pack, span in ordered}
    return lambda arrays: nest.with_children(specs, [pack(arrays[span]) for pack, span in parts])


def spans(specs: Sequence[Any]) -> list[slice]:
    """Where the flat tensors of each spec lie among those of all."""
    ends = itertools.accumulate((len(nest.flatten(spec, expand_composites=True)) for spec in specs), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def common_specs(first: Any, second: Any, what: str) -> Any:
    """The tightest specs that cover both, or a TypeError that says `what` must match."""
    try:
        return nest.map_structure(_common, first, second)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must have the same structure and dtypes, got {first} and {second}") from None


def _common(first: TypeSpec, second: TypeSpec) -> TypeSpec:
    if first.value_type is Tensor and second.value_type is Tensor and type(first) is not type(second):
        first, second = first._component_specs, second._component_specs  # one is a dense row of a ragged tensor
        (first,), (second,) = nest.flatten(first), nest.flatten(second)
    return first._without_tensor_names().most_specific_compatible_type(second._without_tensor_names())


def batched(specs: Any, size: int | None) -> Any:
    """The specs of `size` elements, stacked."""

    def batch(spec: Any) -> Any:
        if isinstance(spec, TensorSpec):
            return TensorSpec(TensorShape([size]).concatenate(spec.shape), spec.dtype)
        return _batchable(spec)._batch(size)

    return nest.map_structure(batch, specs)


def unbatched(specs: Any) -> Any:
    """The specs of a row of an element."""

    def unbatch(spec: Any) -> Any:
        if not isinstance(spec, TensorSpec):
            return _batchable(spec)._unbatch()
        if spec.shape.rank == 0:
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        return TensorSpec(spec.shape[1:], spec.dtype)

    return nest.map_structure(unbatch, specs)


def _batchable(spec: Any) -> Any:
    if not hasattr(spec, "_batch"):
        raise TypeError(f"Elements of {spec} cannot be batched or unbatched")
    return spec


def leading_dim(specs: Any) -> int | None:
    """The length of the first axis that all of an element's tensors share, if it is known."""
    shapes = (spec.shape for spec in nest.flatten(specs) if hasattr(spec, "shape"))
    known = {shape[0] for shape in shapes if shape.rank} - {None}
    if len(known) > 1:
        raise ValueError(
            f"Dimensions {' and '.join(map(str, sorted(known)))} are not compatible: the first axes differ"
        )
    return known.pop() if known else None


INT64_SCALAR = TensorSpec((), dtypes.int64)
