"""`tf.compat.v1.data`: iterators that a session runs."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import errors, nest
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.op import AnyArray, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.data import elements, generators
from tensorbrook.data.iterator import Iterator
from tensorbrook.data.ops import Position
from tensorbrook.data.plan import Plan, Reader
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.editable import last_operation


class _InGraph(Position):
    """What a graph holds in place of an iterator, since each session has its own."""

    def __init__(self, plan: Plan | None) -> None:
        super().__init__(None)
        self._plan = plan

    def for_a_session(self) -> Position:
        return Position(Reader(self._plan.for_an_iterator()) if self._plan else None)


@op("MakeIterator", effect=Effect.EXTERNAL)
def make_iterator(dataset: AnyArray, iterator: AnyArray) -> None:
    """Put an iterator at the start of a dataset."""
    iterator.start(Reader(dataset.for_an_iterator()))


@make_iterator.shape_rule
def make_iterator_shape(dataset: TensorType, iterator: TensorType) -> None:
    return None


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtypes of an element, nested as it is."""
    return nest.map_structure(lambda spec: getattr(spec, "dtype", spec), dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The static shapes of an element, nested as it is."""
    return nest.map_structure(lambda spec: getattr(spec, "shape", spec), dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """The classes of an element's tensors, nested as it is."""
    return nest.map_structure(lambda spec: spec.value_type, dataset_or_iterator.element_spec)


class Described:
    """TensorFlow 1's ways of describing an element."""

    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)


class SessionIterator(Iterator, Described):
    """An iterator that running an operation puts at the start of a dataset."""

    _initializer: Any = None

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: Any = None, output_classes: Any = None
    ) -> SessionIterator:
        """One for any dataset of dense tensors of these types. `make_initializer` says which."""
        if shared_name or any(kind is not Tensor for kind in nest.flatten(output_classes or Tensor)):
            raise NotImplementedError("`shared_name`, and `output_classes` other than tf.Tensor, are not supported")
        return SessionIterator(wrap(_InGraph(None)), generators.signature(output_types, output_shapes, None))

    @property
    def initializer(self) -> Any:
        """The operation that starts a pass."""
        if self._initializer is None:
            raise ValueError("This iterator has no initializer. Get one from `make_initializer`.")
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Any:
        """An operation that starts a pass over `dataset`."""
        elements.common_specs(self.element_spec, dataset.element_spec, "The iterator's and the dataset's elements")
        for mine, theirs in zip(nest.flatten(self.element_spec), nest.flatten(dataset.element_spec), strict=True):
            if not mine.is_compatible_with(theirs):
                raise TypeError(f"The iterator takes {mine}, but the dataset has {theirs}")
        make_iterator.results(dataset._variant_tensor, self._handle, name=name)
        return last_operation()


def make_one_shot_iterator(dataset: Any) -> Iterator:
    """An iterator that needs no initializer. In a graph, the dataset must not depend on what a session holds."""
    builder = current_builder()
    if builder is None or builder.view is None:
        return SessionIterator(iter(dataset)._handle, dataset.element_spec)
    try:
        plan = builder.evaluate(dataset._variant_tensor).array
    except (TypeError, errors.OpError) as error:
        raise ValueError(f"The dataset cannot be made now. Use `make_initializable_iterator`. {error}") from None
    return SessionIterator(wrap(_InGraph(plan)), dataset.element_spec)


def make_initializable_iterator(dataset: Any, shared_name: Any = None) -> SessionIterator:
    """An iterator that starts a pass whenever its `initializer` is run."""
    if executing_eagerly():
        raise RuntimeError("An initializable iterator is for graphs. Eagerly, use `iter(dataset)`.")
    if shared_name:
        raise NotImplementedError("`shared_name` is not supported")
    iterator = SessionIterator(wrap(_InGraph(None)), dataset.element_spec)
    iterator._initializer = iterator.make_initializer(dataset)
    return iterator
