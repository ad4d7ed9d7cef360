"""One trace of a Python function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.control.call import Run, Subroutine
from tensorbrook.core import nest
from tensorbrook.core.context import local
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, SymbolicTensor
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec, spec_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.arguments import Arguments, conformed, covers
from tensorbrook.trace.builder import GraphBuilder, current_builder
from tensorbrook.variables import Variable


class ConcreteFunction:
    """A graph traced for one structure of arguments. Call it with tensors of the types that it was traced for."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        signature: inspect.Signature,
        arguments: Arguments,
        types: tuple[TensorType, ...],
        prepare: Callable[[Graph], Run],
    ) -> None:
        self.name, self.structures, self.types, self._signature = name, arguments.structures, types, signature
        with GraphBuilder(name, current_builder()).tracing() as builder:
            inputs = list(map(builder.argument, types, arguments.names))
            pairs = list(zip(arguments.leaves, inputs, strict=True))
            stand_ins = [leaf._with_handle(x) if isinstance(leaf, Variable) else x for leaf, x in pairs]
            values = arguments.with_leaves(stand_ins)
            self._specs = {name: nest.map_structure(_spec_of, value) for name, value in values.items()}
            call = inspect.BoundArguments(signature, values)  # type: ignore[arg-type]
            returned = function(*call.args, **call.kwargs)
            self._flat_outputs = [_as_output(x, builder) for x in nest.flatten(returned, expand_composites=True)]
            self.structured_outputs = nest.pack_sequence_as(returned, self._flat_outputs, expand_composites=True)
            self.subroutine = Subroutine(builder.finish([x for x in self._flat_outputs if x is not None]), prepare)
        self.captured_inputs = builder.captured
        self.variables = tuple(x for x in builder.variables.values() if not builder.owns(x.handle))
        self.created_variables = builder.created_variables

    @property
    def graph(self) -> Graph:
        """The traced graph."""
        return self.subroutine.graph

    @property
    def inputs(self) -> list[SymbolicTensor]:
        """The graph's inputs: the arguments' tensors, then the captured ones."""
        return list(self.graph.inputs)

    @property
    def outputs(self) -> list[SymbolicTensor]:
        """The graph's outputs."""
        return list(self.graph.outputs)

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        """The trainable variables that the function captured."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and keyword arguments that were traced, with specs in place of tensors."""
        call = inspect.BoundArguments(self._signature, self._specs)  # type: ignore[arg-type]
        return call.args, call.kwargs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the graph. An argument that was a Python value when traced may be left out, but not changed."""
        given = self._specs | self._signature.bind_partial(*args, **kwargs).arguments
        arguments = Arguments({name: conformed(name, given[name], specs) for name, specs in self._specs.items()})
        for name, expected, found in zip(self._specs, self.structures, arguments.structures, strict=True):
            if expected != found:
                raise TypeError(f"{self.name} was traced with {name}={self._specs[name]!r}, got {given[name]!r}")
        if not covers(self.types, arguments.types) and local.context.tracer is None:
            raise TypeError(
                f"{self.name} takes {', '.join(map(str, self.types))}; got {', '.join(map(str, arguments.types))}"
            )
        return self.call_flat(arguments.tensors(), arguments.leaves)

    def call_flat(self, tensors: Sequence[Tensor], leaves: Sequence[Any] = ()) -> Any:
        """Run the graph on tensors that are known to fit it. `leaves` has any variables that they stand for."""
        context = local.context
        if context.recorders or context.tracer is not None:
            for variable in (*self.variables, *leaves):
                if isinstance(variable, Variable):
                    variable._accessed()
        outputs = self.subroutine([*tensors, *self.captured_inputs])
        if context.tracer is not None:
            for output, traced in zip(outputs, self.graph.outputs, strict=True):
                output.set_shape(traced.shape)
        if type(self.structured_outputs) is SymbolicTensor:
            return outputs[0]
        rest = iter(outputs)
        flat = [None if x is None else next(rest) for x in self._flat_outputs]
        return nest.pack_sequence_as(self.structured_outputs, flat, expand_composites=True)

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.name}({', '.join(map(str, self.types))})>"


def _spec_of(value: Any) -> Any:
    return (
        TensorSpec(value.shape, value.dtype, value.node.name) if isinstance(value, SymbolicTensor) else spec_of(value)
    )


def _as_output(value: Any, builder: GraphBuilder) -> SymbolicTensor | None:
    if value is None:
        return None
    try:
        tensor = convert(value)
    except (TypeError, ValueError):
        raise TypeError(
            f"{builder.name} returned a {type(value).__name__}. A tf.function can return only tensors, values that "
            "convert to tensors, None, and nests of those."
        ) from None
    return builder.capture(tensor)
