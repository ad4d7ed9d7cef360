"""The functions of a SavedModel: traces, the signatures that call them, and custom gradients."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook.autodiff.overrides import overridden
from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.op import Effect
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.concrete import ConcreteFunction
from tensorbrook.ops.random import Stream
from tensorbrook.saving.export.traces import Signature, arguments_of, described
from tensorbrook.saving.graph_writer import LibraryWriter, NodeWriter
from tensorbrook.trace.builder import GraphBuilder


class InnerTensor(NamedTuple):
    """A tensor of one function that another, its gradient, reads."""

    name: str
    function: str


class Written(NamedTuple):
    """A function in the library. Its last inputs are given the `bound` tensors."""

    name: str
    graph: Graph
    bound: list[Tensor | InnerTensor]
    description: dict[str, Any]


def stream_in(tensor: Any) -> Stream | None:
    """The random stream, if a captured tensor is one."""
    return array if isinstance(array := getattr(tensor, "array", None), Stream) else None


class ExportLibrary(LibraryWriter):
    """Writes each trace and signature once."""

    def __init__(self, library: Any, *, custom_gradients: bool) -> None:
        super().__init__(library)
        self._custom_gradients = custom_gradients
        self.written: dict[Any, Written] = {}

    def trace(self, trace: ConcreteFunction) -> Written:
        """The function of a trace."""
        if trace not in self.written:
            graph, captured = trace.graph, trace.captured_inputs
            graph = dataclasses.replace(graph, inputs=(*arguments_of(trace), *graph.inputs[len(trace.types) :]))
            self.written[trace] = Written(
                self.add(graph, [*[None] * len(trace.types), *map(stream_in, captured)]),
                graph,
                [x for x in captured if stream_in(x) is None],
                described(trace.structured_input_signature, trace.structured_outputs),
            )
        return self.written[trace]

    def signature(self, signature: Signature) -> Written:
        """A function that calls a trace's, with the arguments and results in the order of their names."""
        if (key := (Signature, signature.trace)) not in self.written:
            trace, callee = signature.trace, self.trace(signature.trace)
            pairs = zip(trace.graph.inputs[len(trace.types) :], trace.captured_inputs, strict=True)
            captures = [inner for inner, outer in pairs if stream_in(outer) is None]
            inputs = (*signature.inputs.values(), *captures)
            function, writer = self.start(f"signature_wrapper_{trace.name}", inputs, {})
            call, results = write_call(writer, callee, [writer.name_of(x) for x in (*arguments_of(trace), *captures)])
            writer.names.update(zip(map(id, trace.graph.outputs), results, strict=True))
            outputs = tuple(nest.flatten(signature.outputs, expand_composites=True))
            for y in outputs:
                self.give(function, y, writer.copy(y))
            if call.op.startswith("Stateful"):
                self.finish_with(function, call.name)
            specs = {
                name: TensorSpec(y.shape, y.dtype, name) if isinstance(y, Tensor) else y
                for name, y in signature.outputs.items()
            }
            graph = dataclasses.replace(callee.graph, inputs=inputs, outputs=outputs)
            description = described(((), signature.specs), specs)
            self.written[key] = Written(function.signature.name, graph, callee.bound, description)
        return self.written[key]

    def write_specially(self, node: Node, writer: NodeWriter) -> bool:
        """A custom gradient is an IdentityN of the results and their sources, that names a registered gradient.

        One that is not saved is named all the same, so that asking for it is an error and never another gradient.
        """
        if node.op is not overridden:
            return False
        count, kind = node.attrs["override"].count, f"CustomGradient-{writer.function}-{writer.node_names[node]}"
        sources = [x for x in node.inputs[count:] if _value_type(x).dtype in dtypes.INEXACT]
        passed = [*node.inputs[:count], *(self._register(node, writer, kind) if self._custom_gradients else sources)]
        types = [_value_type(x).dtype for x in passed]
        names = [
            writer.add("ReadVariableOp", f"{node.name}/Read", [writer.name_of(x)], dtype=dtype)[1][0]
            if x.dtype is dtypes.resource
            else writer.name_of(x)
            for x, dtype in zip(passed, types, strict=True)
        ]
        proto, results = writer.add("IdentityN", f"{node.name}/IdentityN", names, T=types)
        proto.attr["_gradient_op_type"].s = kind.encode()
        writer.names.update(zip(map(id, node.outputs), results, strict=False))
        return True

    def _register(self, node: Node, writer: NodeWriter, kind: str) -> list[SymbolicTensor]:
        """Write a custom gradient's function, and return the tensors for which it gives gradients."""
        override = node.attrs["override"]
        results, operands = node.inputs[: override.count], node.inputs[override.count :]
        with GraphBuilder("custom_gradient").tracing() as builder:
            upstream = [builder.argument(y.type) for y in results]
            stand_ins = [builder.argument(x.type) for x in operands]
            try:
                gradients = override.rule(upstream, stand_ins)
            except Exception as error:
                raise ValueError(
                    f"The custom gradient made at {node.location} cannot be traced: {error}\n"
                    "To save without it, pass options=tf.saved_model.SaveOptions(experimental_custom_gradients=False)."
                ) from error
            sources = [x for x, dx in zip(operands, gradients, strict=True) if dx is not None]
            upstream += [builder.argument(_value_type(x)) for x in sources]  # TensorFlow passes these, unused
            graph = builder.finish([convert(dx) for dx in gradients if dx is not None])
        used = {id(x) for x in (*graph.outputs, *(x for each in graph.nodes for x in each.inputs))}
        read = [(inner, x) for inner, x in zip(stand_ins, operands, strict=True) if id(inner) in used]
        inputs = (*upstream, *(inner for inner, _ in read), *graph.inputs[len(builder.arguments) :])
        streams = [*(writer.streams.get(id(x)) for _, x in read), *map(stream_in, builder.captured)]
        self._custom_gradients = False  # for those within this one, which may be itself
        name = self.add(dataclasses.replace(graph, inputs=inputs), [*[None] * len(upstream), *streams])
        self._custom_gradients = True
        self._library.registered_gradients.add(gradient_func=name, registered_op_type=kind)
        bound: list[Tensor | InnerTensor] = [*(_inner(writer, x) for _, x in read), *builder.captured]
        self.written[name] = Written(
            name,
            graph,
            [x for x, stream in zip(bound, streams, strict=True) if stream is None],
            described(((None, *upstream), {}), [*[None] * len(results), *graph.outputs]),
        )
        return sources


def _inner(writer: NodeWriter, tensor: SymbolicTensor) -> InnerTensor:
    name = writer.name_of(tensor)
    return InnerTensor(writer.graph_names.get(name, f"{name}:0"), writer.function)


def _value_type(tensor: SymbolicTensor) -> TensorType:
    return tensor.type.element or tensor.type if tensor.dtype is dtypes.resource else tensor.type


def write_call(writer: NodeWriter, callee: Written, inputs: Sequence[str]) -> tuple[Any, list[str]]:
    """Write a node that calls a function, on its arguments and then what it is bound to."""
    graph, count = callee.graph, sum(not name.startswith("^") for name in inputs)
    types = [*(x.dtype for x in graph.inputs[: count - len(callee.bound)]), *(x.dtype for x in callee.bound)]  # type: ignore[union-attr]
    op = "Stateful" * any(node.op.effect is not Effect.NONE for node in graph.nodes) + "PartitionedCall"
    return writer.add(op, op, inputs, f=callee.name, Tin=types, Tout=[y.dtype for y in graph.outputs])
