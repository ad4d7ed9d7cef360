"""`tf.compat.v1.saved_model.load`: a model's graph in a session."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook.graphs.graph import Graph
from tensorbrook.graphs.session import Session
from tensorbrook.graphs.variables import GraphVariable
from tensorbrook.lib.scopes import name_scope
from tensorbrook.saving.graph_reader import Applied, Library
from tensorbrook.saving.models import sessions
from tensorbrook.saving.models.files import Folder
from tensorbrook.saving.models.library import ConfinedLibrary
from tensorbrook.saving.models.loading import LoadOptions
from tensorbrook.saving.node_order import independent_of, producer

_VARIABLES = ("variables", "trainable_variables", "local_variables", "model_variables", "global_step")
_LISTS = ("bytes_list", "int64_list", "float_list")


def load(
    sess: Session, tags: Any, export_dir: Any, import_scope: str | None = None, *, options: LoadOptions | None = None
) -> Any:
    """Add a model's graph to that of `sess`, restore it there, and return its `MetaGraphDef`.

    Nodes that no signature needs are left out if their ops are not supported, with all that depends on them.
    """
    folder = Folder(export_dir, is_trusted=bool(options and options.allow_file_access))
    meta_graph, graph = folder.meta_graph(tags), sess.graph
    library, saver = ConfinedLibrary(meta_graph.graph_def, folder), meta_graph.saver_def
    with folder.damage(), graph.as_default():
        sessions.survey(library, meta_graph).require_support(folder.path)
        done = import_nodes(graph, meta_graph, library, import_scope)
        feeds = {_element(graph, done, name): path for name, path in sessions.assets(meta_graph, folder).items()}
        if saver.restore_op_name:
            path = {_element(graph, done, saver.filename_tensor_name): folder.checkpoint}
            sess.run(_element(graph, done, producer(saver.restore_op_name)), path)
        for name in sessions.initializers(meta_graph):
            sess.run(_element(graph, done, name), feeds)
    return meta_graph


def import_nodes(graph: Graph, meta_graph: Any, library: Library, scope: str | None) -> dict[str, Applied]:
    """Add the nodes of a `MetaGraphDef` that can be run, and its collections, to the default graph."""
    nodes = list(meta_graph.graph_def.node)
    nodes = independent_of(nodes, [node.name for node in nodes if not library.supports(node.op)])
    with name_scope(scope or ""):
        done = library.read(nodes, {})
    _fill_collections(graph, meta_graph, done)
    return done


def _element(graph: Graph, done: Mapping[str, Applied], name: str) -> Any:
    applied = done[producer(name)]
    assert applied.node is not None
    return applied.results[int(name.partition(":")[2])] if ":" in name else graph.operation(applied.node)


def _fill_collections(graph: Graph, meta_graph: Any, done: Mapping[str, Applied]) -> None:
    variables: dict[str, GraphVariable] = {}
    for key, saved in sorted(meta_graph.collection_def.items()):
        items = graph.get_collection_ref(key)
        if key in _VARIABLES and saved.HasField("bytes_list"):
            for described in sessions.variable_defs(meta_graph, key):
                if described.variable_name not in variables and producer(described.variable_name) in done:
                    variables[described.variable_name] = _variable(graph, done, described)
                items += [variables[described.variable_name]] if described.variable_name in variables else []
        else:
            items += [_element(graph, done, name) for name in saved.node_list.value if producer(name) in done]
            items += [item for field in _LISTS for item in getattr(saved, field).value]


def _variable(graph: Graph, done: Mapping[str, Applied], described: Any) -> GraphVariable:
    applied, start = done[producer(described.variable_name)], producer(described.initializer_name)
    assert applied.node is not None
    return GraphVariable.of_handle(
        applied.results[0] if applied.variable is None else applied.variable,
        graph.operation(applied.node),
        _element(graph, done, start) if start in done else None,
        trainable=described.trainable,
    )
