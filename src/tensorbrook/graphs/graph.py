"""`tf.Graph`: how users see a tracer's nodes. One that they make can be edited; a function's can only be read."""

from __future__ import annotations

import abc
import contextlib
import functools
import re
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from tensorbrook.core import context, graph, nest
from tensorbrook.core.graph import Node, SymbolicTensor
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import EagerTensor, Tensor
from tensorbrook.graphs.operation import Operation
from tensorbrook.graphs.registered_gradients import substitutes
from tensorbrook.graphs.variables import GraphVariable
from tensorbrook.lib.devices import device
from tensorbrook.lib.scopes import get_current_name_scope, name_scope
from tensorbrook.saving.graph_writer import program_order, write_graph
from tensorbrook.trace.builder import GraphBuilder, current_builder
from tensorbrook.trace.editable import EditableBuilder


class _DefaultSessions(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


default_sessions = _DefaultSessions()


class Graph(metaclass=abc.ABCMeta):  # noqa: B024 (so that a function's finished graph can count as one)
    """Operations, joined by tensors. Ops inside `with graph.as_default()` are added, for a session to run."""

    building_function = False

    def __init__(self) -> None:
        builder = EditableBuilder("graph")
        builder.variable_class = GraphVariable
        self._show(builder)

    def _show(self, builder: GraphBuilder) -> None:
        self._builder, builder.view = builder, self
        self._operations: dict[Node, Operation] = {}
        self._by_name: dict[str, Node] = {}
        self._collections: dict[Hashable, list[Any]] = {}
        # Each is worked out again when the graph has changed, which its argument tells.
        self._users = functools.lru_cache(1)(self._find_users)
        self._program_order = functools.lru_cache(1)(lambda count: program_order(builder.nodes))

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """A context in which this thread's ops are added to this graph."""
        with contextlib.nullcontext() if current_builder() is self._builder else self._builder.tracing():
            yield self

    # Operations

    def _nodes(self) -> list[Node]:
        return list(self._editor().control_inputs)

    def _control_inputs(self) -> Mapping[Node, Sequence[Node]]:
        return self._editor().control_inputs

    def _editor(self) -> EditableBuilder:
        if not isinstance(self._builder, EditableBuilder):
            raise TypeError("The graph of a tf.function cannot be edited, or run by a session. Call the function.")
        return self._builder

    def _find_users(self, count: int, edits: int) -> Mapping[int, list[Node]]:
        users = defaultdict(list)
        for node in self._nodes():
            for key in dict.fromkeys(map(id, node.inputs)):
                users[key].append(node)
        return users

    def operation(self, node: Node) -> Operation:
        """The one `Operation` that stands for a node."""
        return self._operations.get(node) or self._operations.setdefault(node, Operation(node, self))

    def get_operations(self) -> list[Operation]:
        """Every operation."""
        return list(map(self.operation, self._nodes()))

    operations = property(get_operations)

    def get_operation_by_name(self, name: str) -> Operation:
        """The operation called `name`."""
        if not isinstance(name, str):
            raise TypeError(f"An operation's name is a string, got {type(name).__name__}")
        if ":" in name:
            raise ValueError(f"{name!r} is the name of a tensor, not of an operation")
        if name not in self._by_name:
            self._by_name = {node.name: node for node in self._nodes()}
        if name not in self._by_name:
            raise KeyError(f"The graph has no operation called {name!r}")
        return self.operation(self._by_name[name])

    def get_tensor_by_name(self, name: str) -> SymbolicTensor:
        """The tensor called `name`, such as "sum:0"."""
        if not isinstance(name, str):
            raise TypeError(f"A tensor's name is a string, got {type(name).__name__}")
        operation, _, index = name.partition(":")
        if not index.isdecimal():
            raise ValueError(f"A tensor's name is that of its operation, a colon and a number; got {name!r}")
        outputs = self.get_operation_by_name(operation).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"The graph has no tensor called {name!r}: the operation has {len(outputs)} outputs")
        return outputs[int(index)]

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The tensor or operation of this graph that `obj` is, names or, as a variable does, stands for."""
        obj = obj._as_graph_element() if isinstance(obj, GraphVariable) else obj
        if isinstance(obj, str | bytes):
            name = obj if isinstance(obj, str) else obj.decode()
            is_tensor = allow_tensor and (":" in name or not allow_operation)
            return self.get_tensor_by_name(name) if is_tensor else self.get_operation_by_name(name)
        if not ((allow_tensor and isinstance(obj, SymbolicTensor)) or (allow_operation and isinstance(obj, Operation))):
            kinds = " or ".join(["a tensor"] * allow_tensor + ["an operation"] * allow_operation)
            raise TypeError(f"Expected {kinds} of a graph, or its name; got {type(obj).__name__}")
        if obj.graph is not self:
            raise ValueError(f"{obj!r} is not an element of this graph")
        return obj

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
        """A context whose operations run after `control_inputs`. None lifts the enclosing dependencies."""
        if not isinstance(self._builder, EditableBuilder):
            return contextlib.nullcontext()
        if control_inputs is None:
            return self._builder.after(None)
        # None is what a function with only effects gives, and an eager value has nothing to wait for.
        given = [x.values if isinstance(x, IndexedSlices) else x for x in control_inputs]
        elements = [self.as_graph_element(x) for x in given if x is not None and not isinstance(x, EagerTensor)]
        return self._builder.after([x._node if isinstance(x, Operation) else x.node for x in elements])

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        """The graph as a `GraphDef` message. With `add_shapes`, each node lists its `_output_shapes`."""
        if from_version is not None:
            raise NotImplementedError("`from_version` is not supported")
        return write_graph(self._builder, self._nodes(), self._control_inputs(), add_shapes=add_shapes)

    @property
    def version(self) -> int:
        """A number that grows as operations are added."""
        return len(self._nodes())

    @property
    def finalized(self) -> bool:
        """Whether `finalize` has been called."""
        return isinstance(self._builder, EditableBuilder) and self._builder.finalized

    def finalize(self) -> None:
        """Refuse every further change."""
        self._editor().finalized = True

    def _run(self, fetch: Any, feed_dict: Any, session: Any) -> Any:
        if session is None and not default_sessions.stack:
            raise ValueError("There is no default session. Pass `session`, or use `with session.as_default()`.")
        return (session or default_sessions.stack[-1]).run(fetch, feed_dict)

    @contextlib.contextmanager
    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> Iterator[None]:
        """A context in which new operations of each type take the gradient that is registered under another name."""
        if not isinstance(op_type_map, dict) or not all(
            isinstance(x, str) for x in nest.flatten(list(op_type_map.items()))
        ):
            raise TypeError(f"`op_type_map` must be a dict from strings to strings, got {op_type_map!r}")
        outer = self._builder.substitutes
        self._builder.substitutes = outer | substitutes(op_type_map)
        try:
            yield
        finally:
            self._builder.substitutes = outer

    # Names

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """A name for an operation, under the current name scope."""
        with self.as_default():
            return self._builder.unique_name(context.local.context.name_scope + name, claim=mark_as_used)

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """As `tf.name_scope`, in this graph."""
        with self.as_default(), name_scope(name or "") as scope:
            yield scope

    def get_name_scope(self) -> str:
        """The prefix that the enclosing name scopes make."""
        with self.as_default():
            return get_current_name_scope()

    def device(self, device_name_or_function: str | None) -> contextlib.AbstractContextManager[None]:
        """As `tf.device`."""
        return device(device_name_or_function)

    # Collections

    @property
    def collections(self) -> list[Hashable]:
        """The names of the collections."""
        return [name for name in self._collections if isinstance(name, str)]

    def get_all_collection_keys(self) -> list[Hashable]:
        """The names of the collections."""
        return self.collections

    def add_to_collection(self, name: Hashable, value: Any) -> None:
        """Append `value` to a named list that the graph keeps."""
        if self.finalized:
            self._editor().check_editable()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[Hashable], value: Any) -> None:
        """Append `value` to each of these collections, once."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Hashable) -> list[Any]:
        """The collection itself, which may be changed."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Hashable, scope: str | None = None) -> list[Any]:
        """A copy of the collection, or the items whose names start with the regular expression `scope`."""
        items = self._collections.get(name, [])
        return [x for x in items if scope is None or (hasattr(x, "name") and re.match(scope, x.name))]

    def clear_collection(self, name: Hashable) -> None:
        """Remove a collection."""
        if self.finalized:
            self._editor().check_editable()
        self._collections.pop(name, None)


class FuncGraph(Graph):
    """The graph of a function, whose effects happen in program order."""

    building_function = True

    def __init__(self, name: str, builder: GraphBuilder | None = None) -> None:
        self.name = name
        self._show(builder or GraphBuilder(name, current_builder()))

    @property
    def variables(self) -> tuple[Any, ...]:
        """The variables that the function uses."""
        return tuple(self._builder.variables.values())

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        """Those of `variables` that are trainable."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def external_captures(self) -> list[Tensor]:
        """The tensors from outside that the function uses."""
        return self._builder.captured

    @property
    def internal_captures(self) -> list[SymbolicTensor]:
        """The placeholders that stand for `external_captures`."""
        return list(map(self._builder.capture, self.external_captures))

    @property
    def captures(self) -> list[tuple[Tensor, SymbolicTensor]]:
        """Each tensor from outside, with its placeholder."""
        return list(zip(self.external_captures, self.internal_captures, strict=True))

    def _nodes(self) -> list[Node]:
        builder = self._builder
        return [*(x.node for x in (*builder.arguments, *map(builder.capture, builder.captured))), *builder.nodes]

    def _control_inputs(self) -> Mapping[Node, Sequence[Node]]:
        return self._program_order(len(self._builder.nodes))


def graph_of(tracer: object) -> Graph:
    """The graph through which users see a tracer."""
    assert isinstance(tracer, GraphBuilder)
    view: Graph = tracer.view or FuncGraph(tracer.name, tracer)
    return view


def _consumers(tensor: SymbolicTensor) -> list[Operation]:
    """The operations that take this tensor."""
    view = graph_of(tensor.node.owner)
    edits = view._builder.edits if isinstance(view._builder, EditableBuilder) else 0
    return list(map(view.operation, view._users(len(view._builder.nodes), edits).get(id(tensor), ())))


def _eval(tensor: SymbolicTensor, feed_dict: Any = None, session: Any = None) -> Any:
    """The value that `session`, or the default one, computes."""
    return tensor.graph._run(tensor, feed_dict, session)


def _of_tracer(name: str) -> property:
    def member(finished: graph.Graph) -> Any:
        nodes = [*(x.node for x in (*finished.inputs, *finished.outputs)), *finished.nodes]
        return getattr(graph_of(nodes[0].owner) if nodes else FuncGraph(finished.name), name)

    return property(member)


# Tensors and finished graphs are defined far below this layer, so they get their links to it here.
_TENSOR_LINKS = {
    "graph": property(lambda tensor: graph_of(tensor.node.owner)),
    "op": property(lambda tensor: tensor.graph.operation(tensor.node)),
    "value_index": property(lambda tensor: tensor.index),
    "consumers": _consumers,
    "eval": _eval,
}
for _name, _link in _TENSOR_LINKS.items():
    setattr(SymbolicTensor, _name, _link)
for _name in dir(FuncGraph):
    if not _name.startswith("_"):
        setattr(graph.Graph, _name, _of_tracer(_name))
FuncGraph.register(graph.Graph)
