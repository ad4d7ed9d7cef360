"""Writing graphs as `GraphDef` messages that TensorFlow can run. Subgraphs become functions in the library."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorbrook.control import ops as control
from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.graph import Graph, Node, SymbolicTensor
from tensorbrook.core.op import Effect
from tensorbrook.core.tensor import EagerTensor
from tensorbrook.lib.schema import message_class
from tensorbrook.ops.random import Stream
from tensorbrook.ops.sources import placeholder
from tensorbrook.saving import attr_values, op_defs
from tensorbrook.saving.expansions import expanded
from tensorbrook.trace.builder import GraphBuilder

PRODUCER = 2474  # the version of GraphDef that TensorFlow 2.22 writes
_OUR_HINTS = frozenset({"spare", "grows"})  # a promise to our compiler, and a check that TensorFlow never makes

ControlInputs = Mapping[Node, Sequence[Node]]
Streams = Mapping[int, Stream]  # by the id of the handle, which is written as the seeds of the ops that take it


def program_order(nodes: Iterable[Node]) -> ControlInputs:
    """The control inputs that keep a function's effects in order."""
    effects = (node for node in nodes if node.op.effect is not Effect.NONE)
    return {later: [earlier] for earlier, later in itertools.pairwise(effects)}


def write_graph(builder: GraphBuilder, nodes: Sequence[Node], waits: ControlInputs, add_shapes: bool = False) -> Any:
    """The `GraphDef` of a tracer's nodes."""
    proto = message_class("GraphDef")(versions={"producer": PRODUCER})
    writer = _NodeWriter(proto.node, LibraryWriter(proto.library), streams_of(builder), add_shapes=add_shapes)
    writer.write_all(nodes, waits)
    return proto


def node_def_of(node: Node, builder: GraphBuilder, waits: ControlInputs) -> Any:
    """The `NodeDef` of one of a tracer's nodes."""
    proto = message_class("GraphDef")()
    _NodeWriter(proto.node, LibraryWriter(proto.library), streams_of(builder)).write(node, waits.get(node, ()))
    return proto.node[-1]


def streams_of(builder: GraphBuilder) -> Streams:
    """The random streams that a tracer has captured."""
    found = {}
    for outer, inner in builder.captures.values():
        if isinstance(outer, EagerTensor) and isinstance(outer.array, Stream):
            found[id(inner)] = outer.array
    return found


class LibraryWriter:
    """Adds functions to a `FunctionDefLibrary`."""

    def __init__(self, library: Any) -> None:
        self._library = library

    def add(self, graph: Graph, streams: Sequence[Stream | None]) -> str:
        """Write a graph, and return its function's name. The inputs that are given `streams` are left out."""
        stem = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in graph.name)
        function = self._library.function.add()
        signature = function.signature
        signature.name = f"__inference_{stem}_{len(self._library.function)}"
        known = {id(x): stream for x, stream in zip(graph.inputs, streams, strict=True) if stream is not None}
        writer = _NodeWriter(function.node_def, self, known, in_function=True)
        for at, x in enumerate(x for x in graph.inputs if id(x) not in known):
            writer.names[id(x)] = signature.input_arg.add(name=writer.unique(f"input_{at}"), type=int(x.dtype)).name
            attr_values.write(function.arg_attr[at].attr["_output_shapes"], "list(shape)", [x.dims])
        writer.write_all(graph.nodes, program_order(graph.nodes))
        for at, x in enumerate(x for x in graph.outputs if id(x) not in known):
            function.ret[signature.output_arg.add(name=f"output_{at}", type=int(x.dtype)).name] = writer.name_of(x)
        effects = [writer.node_names[node] for node in graph.nodes if node.op.effect is not Effect.NONE]
        signature.is_stateful = bool(effects)
        for name in effects[-1:]:  # which waits for the others
            signature.control_output.append("effects")
            function.control_ret["effects"] = name
        return str(signature.name)


class _NodeWriter:
    """Adds nodes to a graph or a function, in which tensors are named differently."""

    def __init__(
        self,
        protos: Any,
        library: LibraryWriter,
        streams: Streams,
        *,
        in_function: bool = False,
        add_shapes: bool = False,
    ) -> None:
        self._protos, self._library, self._streams = protos, library, streams
        self._in_function, self._add_shapes = in_function, add_shapes
        self._taken: set[str] = set()
        self._kept: list[Graph] = []  # so that no id in `names` is used again
        self.names: dict[int, str] = {}
        self.node_names: dict[Node, str] = {}

    def unique(self, name: str) -> str:
        """A name that nothing else here has. The nodes of a subgraph may come from several tracers."""
        candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(len(self._taken))))
        found = next(candidate for candidate in candidates if candidate not in self._taken)
        self._taken.add(found)
        return found

    def name_of(self, tensor: SymbolicTensor) -> str:
        """How a node's inputs refer to a tensor."""
        node = self.node_names.get(tensor.node, tensor.node.name)
        return self.names.get(id(tensor)) or (f"{node}:{tensor.index}" if tensor.index else node)

    def write_all(self, nodes: Sequence[Node], waits: ControlInputs) -> None:
        """Write nodes. Those of a function must be in order."""
        self.node_names.update((node, self.unique(node.name)) for node in nodes)
        for node in nodes:
            if node.op is placeholder and id(node.outputs[0]) in self._streams:
                continue
            if (expansion := expanded(node)) is None:
                self.write(node, waits.get(node, ()))
                continue
            self._kept.append(expansion)
            self.names.update(
                (id(inner), self.name_of(x)) for inner, x in zip(expansion.inputs, node.inputs, strict=True)
            )
            *parts, last = expansion.nodes
            self.node_names.update((part, self.unique(f"{node.name}/{part.name}")) for part in parts)
            self.node_names[last] = self.node_names[node]
            for part in expansion.nodes:
                self.write(part, waits.get(node, ()))
            self.names.update(
                (id(x), self.name_of(inner)) for x, inner in zip(node.outputs, expansion.outputs, strict=True)
            )

    def write(self, node: Node, waits: Sequence[Node]) -> None:
        """Write one node, after whatever casts its inputs need."""
        definition, name = op_defs.definition_of(node.op), self.node_names.get(node, node.name)
        attrs = self._own_attrs(node)
        inputs = op_defs.grouped(definition.inputs, [x for x in node.inputs if id(x) not in self._streams])
        # Where inputs share a dtype, ours may differ in width, and then the widest has it.
        for arg, group in sorted(zip(definition.inputs, inputs, strict=True), key=lambda pair: -_width(pair[1])):
            attrs = arg.bindings([x.dtype for x in group]) | attrs
        names = [
            self._cast(x, dtype, name)
            for arg, group in zip(definition.inputs, inputs, strict=True)
            for x, dtype in zip(group, arg.dtypes(attrs), strict=True)
        ]
        outputs = op_defs.grouped(definition.outputs, node.outputs, attrs)
        for arg, group in zip(definition.outputs, outputs, strict=True):
            attrs = arg.bindings([x.dtype for x in group]) | attrs
            if self._in_function:
                self.names.update((id(x), f"{name}:{arg.name}:{at}") for at, x in enumerate(group))
        names += [f"^{self.node_names.get(earlier, earlier.name)}" for earlier in waits]
        proto = self._protos.add(name=name, op=definition.name, input=names)
        for key, value in (definition.defaults | attrs).items():
            if key in definition.attrs and definition.attrs[key].kind != "object" and not callable(value):
                attr_values.write(proto.attr[key], definition.attrs[key].kind, value)
            elif key not in node.op.signature.defaults or value != node.op.signature.defaults[key]:
                raise NotImplementedError(f"A GraphDef cannot hold the attribute `{key}` of {name} ({node.op.name})")
        if self._add_shapes and node.outputs:
            attr_values.write(proto.attr["_output_shapes"], "list(shape)", [x.dims for x in node.outputs])

    def _own_attrs(self, node: Node) -> dict[str, Any]:
        """The attributes that do not follow from dtypes, as TensorFlow has them."""
        attrs = {key: value for key, value in node.attrs.items() if key not in _OUR_HINTS}
        streams = [self._streams.get(id(x)) for x in node.inputs]
        if op_defs.has_stream(node.op):
            if streams[0] is None:
                raise NotImplementedError(f"The seeds of {node.name} are not known outside the graph that made it")
            attrs["seed"], attrs["seed2"] = streams[0].seeds
        elif node.op is control.fake_param:
            attrs = {"dtype": attrs["type"].dtype, "shape": attrs["type"].dims}
        elif node.op in control.LOOPS:  # TensorFlow's body returns what was captured too.
            body = attrs["body"]
            body = dataclasses.replace(body, outputs=(*body.outputs, *body.inputs[len(body.outputs) :]))
            shapes = [x.dims for x in (*node.outputs, *node.inputs[len(node.outputs) :]) if id(x) not in self._streams]
            attrs = {"cond": self._library.add(attrs["cond"], streams), "body": self._library.add(body, streams)}
            attrs["output_shapes"] = shapes
        elif node.op in control.BRANCHES:
            names = [self._library.add(branch, streams[1:]) for branch in control.subgraphs(node)]
            attrs = {"branches": names} if "branches" in attrs else {"then_branch": names[0], "else_branch": names[1]}
            attrs["output_shapes"] = [x.dims for x in node.outputs]
        return attrs

    def _cast(self, tensor: SymbolicTensor, dtype: DType | None, user: str) -> str:
        if dtype is None or dtype is tensor.dtype:
            return self.name_of(tensor)
        proto = self._protos.add(name=self.unique(f"{user}/Cast"), op="Cast", input=[self.name_of(tensor)])
        attr_values.write(proto.attr["SrcT"], "type", tensor.dtype)
        attr_values.write(proto.attr["DstT"], "type", dtype)
        return f"{proto.name}:y:0" if self._in_function else str(proto.name)


def _width(tensors: Sequence[SymbolicTensor]) -> int:
    return sum(x.dtype is dtypes.int64 for x in tensors[:1])
