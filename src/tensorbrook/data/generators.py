"""Turning what a user's generator yields into elements."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, errors, nest, shapes
from tensorbrook.core.context import Context, local
from tensorbrook.core.convert import convert, is_tensor_like, to_array
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor import NDArray
from tensorbrook.data import elements
from tensorbrook.data.chunks import Element
from tensorbrook.data.plan import invalid
from tensorbrook.function.callbacks import as_op_error


def signature(output_types: Any, output_shapes: Any, output_signature: Any) -> Any:
    """The specs of a generator's elements, from either way of giving them."""
    if output_signature is not None:
        if output_types is not None or output_shapes is not None:
            raise TypeError("`output_signature` cannot be used together with `output_types` or `output_shapes`")
        for spec in _leaves(output_signature):
            if not isinstance(spec, TypeSpec):
                raise TypeError(f"`output_signature` must hold only TypeSpecs, in tuples and dicts; got {type(spec)}")
        return output_signature
    if output_types is None:
        raise TypeError("A generator needs `output_signature`, or else `output_types`")
    kinds = _leaves(output_types)
    dims = [None] * len(kinds) if output_shapes is None else flatten_up_to(output_types, output_shapes)
    return nest.pack_sequence_as(output_types, list(map(TensorSpec, dims, kinds)))


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, list) or not nest.is_nested(value):
        return [value]
    return [leaf for _, item in nest.children(value) for leaf in _leaves(item)]


def flatten_up_to(like: Any, value: Any) -> list[Any]:
    """What `value` has in the place of each leaf of `like`."""
    if not nest.is_nested(like):
        return [value]
    wanted, found = nest.children(like), nest.children(value)
    if isinstance(like, Mapping) or isinstance(value, Mapping):
        fits = [key for key, _ in wanted] == [key for key, _ in found]
    else:
        fits = len(wanted) == len(found)
    if not fits or not nest.is_nested(value):
        raise TypeError(f"The structure must be that of {like}, got {value!r:.200}")
    return [leaf for (_, part), (_, item) in zip(wanted, found, strict=True) for leaf in flatten_up_to(part, item)]


class Elements:
    """One run of a generator. It runs eagerly and off every tape, whoever asks for the next element."""

    def __init__(self, generator: Callable[..., Any], specs: Any, arguments: list[NDArray]) -> None:
        self._generator, self._specs, self._arguments = generator, specs, arguments
        self._leaves = nest.flatten(specs)
        self._is_flat = type(specs) is tuple and not any(map(nest.is_nested, specs))
        self._values: Iterator[Any] | None = None
        self._context = Context()

    def __iter__(self) -> Elements:
        return self

    def __next__(self) -> Element:
        outer, local.context = local.context, self._context
        try:
            if self._values is None:
                self._values = iter(())  # what is left if the call fails
                self._values = iter(self._generator(*(x.copy()[()] for x in self._arguments)))
            return self._arrays(next(self._values))
        except (StopIteration, errors.OpError):
            raise
        except Exception as error:
            raise as_op_error(error) from error
        finally:
            local.context = outer

    def _arrays(self, value: Any) -> Element:
        try:
            is_ready = self._is_flat and type(value) is tuple and len(value) == len(self._leaves)
            items = value if is_ready else flatten_up_to(self._specs, value)
            return [array for spec, item in zip(self._leaves, items, strict=True) for array in _checked(spec, item)]
        except (TypeError, ValueError) as error:
            raise invalid(
                f"TypeError: `generator` yielded an element that does not fit {self._specs}. {error}"
            ) from None


def _checked(spec: Any, item: Any) -> list[Any]:
    if not isinstance(spec, TensorSpec):
        item = elements.normalized(item, spec)
        if not spec.is_compatible_with(item):
            raise TypeError(f"It has {elements.specs_of(item)}")
        return list(map(value_of, elements.tensors_of(item)))
    if is_tensor_like(item):
        item = value_of(convert(item))
    # The copy matters: generators often fill one buffer again and again.
    array = (
        to_array(item, dtypes.string) if spec.dtype is dtypes.string else np.array(item, spec.dtype.numpy, order="C")
    )
    if array.shape != (dims := spec.shape.as_dims) and not shapes.compatible(array.shape, dims):
        raise TypeError(f"It has shape {array.shape} where {spec.shape} was expected")
    return [array]
