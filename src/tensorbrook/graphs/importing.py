"""`tf.import_graph_def`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook.core.convert import convert
from tensorbrook.core.graph import Node
from tensorbrook.core.tensor import Tensor
from tensorbrook.graphs.defaults import get_default_graph
from tensorbrook.graphs.graph import Graph
from tensorbrook.graphs.operation import Operation
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.scopes import name_scope
from tensorbrook.lib.text import as_text
from tensorbrook.saving.graph_reader import Applied, Library, tensor_named


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Add the nodes of a `GraphDef` to the default graph, under the scope `name`: "import", unless it is given.

    `input_map` gives tensors to use in place of those that it names. The result is the tensors and operations that
    `return_elements` names.
    """
    if op_dict is not None or producer_op_list is not None:
        raise NotImplementedError("`op_dict` and `producer_op_list` are not supported")
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "name", None) != "GraphDef":
        raise TypeError(f"`graph_def` must be a GraphDef message, got {type(graph_def).__name__}")
    if isinstance(return_elements, str | bytes):
        raise TypeError("`return_elements` must be a list of names")
    if not isinstance(graph_def, message_class("GraphDef")):  # another package's class
        graph_def = message_class("GraphDef").FromString(graph_def.SerializeToString())
    graph = get_default_graph()
    with graph.as_default(), name_scope("import" if name is None else name):
        replaced = dict(_replacement(graph, as_text(key), value) for key, value in (input_map or {}).items())
        present = {node.name for node in graph_def.node}
        if unknown := [key for key in replaced if key.removeprefix("^").partition(":")[0] not in present]:
            raise ValueError(f"`input_map` names {unknown}, which the graph does not have")
        done = Library(graph_def.library, graph_def.versions.producer).read(graph_def.node, replaced)
    return None if return_elements is None else [_element(graph, done, as_text(key)) for key in return_elements]


def _replacement(graph: Graph, key: str, value: Any) -> tuple[str, Tensor | Node]:
    if not key.startswith("^"):
        return key if ":" in key else f"{key}:0", convert(value)
    element = graph.as_graph_element(value)
    return key, element._node if isinstance(element, Operation) else element.node


def _element(graph: Graph, done: Mapping[str, Applied], name: str) -> Any:
    if ":" in name:
        return tensor_named(done, name)
    if name not in done:
        raise ValueError(f"The graph has no operation called {name!r}")
    node = done[name].node
    return None if node is None else graph.operation(node)  # In a function, it has run.
