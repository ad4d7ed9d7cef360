"""`tensorbrook show`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from tensorbrook.cli.dataflow import Dataflow
from tensorbrook.cli.drawing import svg
from tensorbrook.cli.models import chosen_signature, printable
from tensorbrook.core import shapes
from tensorbrook.core.dtypes import as_dtype
from tensorbrook.core.shapes import Dims
from tensorbrook.lib import gfile
from tensorbrook.lib.schema import message_class
from tensorbrook.ops import filesystem
from tensorbrook.saving.attr_values import dims_of
from tensorbrook.saving.checkpoints import bundle
from tensorbrook.saving.checkpoints.inspection import load_checkpoint
from tensorbrook.saving.checkpoints.objects import GRAPH_KEY
from tensorbrook.saving.graph_reader import Library
from tensorbrook.saving.models.files import Folder, contains_saved_model
from tensorbrook.saving.models.loading import missing_ops
from tensorbrook.saving.models.sessions import signature_defs, tensor_names
from tensorbrook.saving.models.survey import Survey

_PART = re.compile(r"(^|(?<=/))saved_model\.pb(txt)?$|\.index$|\.data-\d{5}-of-\d{5}$")
_REFERENCE = 100  # added to a dtype's number

Row = tuple[str, ...]


def show(path: str, tags: list[str] | None, signature: str | None, drawing: str | None) -> None:
    """Describe a SavedModel, a checkpoint or a frozen graph. With `drawing`, also write a graph there as SVG."""
    path = _PART.sub("", path) or "."  # one of its files stands for a model or a checkpoint
    flow = None
    if contains_saved_model(path):
        folder = Folder(path)
        graphs = folder.meta_graphs() if tags is None and drawing is None else [folder.meta_graph(tags)]
        for graph in graphs if signature else ():
            chosen_signature(signature_defs(graph), signature)
        with folder.damage():
            lines = [line for graph in graphs for line in _model(folder, graph, signature)]
        if drawing is not None:
            flow = _flow(graphs[0], signature)
    elif tags or signature:
        raise ValueError(f"{path} is no SavedModel, so it has no tags or signatures")
    elif gfile.isdir(path) or bundle.exists(path):
        if drawing is not None:
            raise ValueError(f"{path} is no SavedModel or frozen graph, so there is nothing to draw")
        lines = list(_tensors("Tensors", path))
    else:
        graph = _frozen_graph(path)
        lines, flow = list(_graph(graph)), None if drawing is None else Dataflow(graph, {})
    if drawing is not None and flow is not None:
        filesystem.write_atomically(drawing, svg(flow.boxes).encode())
    print("\n".join(map(printable, lines)))


def _model(folder: Folder, meta_graph: Any, only: str | None) -> Iterator[str]:
    yield f"SavedModel with the tags {', '.join(meta_graph.meta_info_def.tags)}"
    signatures = signature_defs(meta_graph)
    for key in signatures if only is None else [only]:
        rows = [*_ports("input", signatures[key].inputs), *_ports("output", signatures[key].outputs)]
        yield from _table(f"Signature {key}", rows)
    if not signatures:
        yield "Signatures: none"
    yield from _tensors("Variables", folder.checkpoint) if bundle.exists(folder.checkpoint) else ["Variables: none"]
    yield _unsupported(missing_ops(folder, meta_graph))


def _ports(kind: str, infos: Mapping[str, Any]) -> Iterator[Row]:
    for name, info in sorted(infos.items()):
        if info.HasField("composite_tensor"):
            yield kind, name, info.composite_tensor.type_spec.type_spec_class_name.removesuffix("Spec"), ""
        elif info.dtype:
            dims = dims_of(info.tensor_shape) if info.HasField("tensor_shape") else None
            yield kind, name, "sparse " * info.HasField("coo_sparse") + _dtype_name(info.dtype), _shape(dims)
        else:
            yield kind, name, "operation", ""


def _tensors(title: str, prefix: str) -> Iterator[str]:
    reader = load_checkpoint(prefix)
    sizes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    sizes.pop(GRAPH_KEY, None)
    rows = [(key, types[key].name, _shape(tuple(shape))) for key, shape in sorted(sizes.items())]
    return _table(f"{title}: {len(rows)}, with {sum(map(math.prod, sizes.values())):,} elements", rows)


def _frozen_graph(path: str) -> Any:
    try:
        graph = message_class("GraphDef").FromString(filesystem.read_bytes(path))
    except DecodeError:
        graph = None
    if graph is None or not graph.node:
        raise ValueError(f"{path} is not a SavedModel, a checkpoint or a binary GraphDef, or it is damaged")
    return graph


def _graph(graph: Any) -> Iterator[str]:
    rows = [
        ("input", node.name, _dtype_name(node.attr["dtype"].type), _shape(dims_of(node.attr["shape"].shape)))
        for node in graph.node
        if node.op == "Placeholder"
    ]
    yield from _table(f"GraphDef of {len(graph.node):,} nodes", rows)
    yield _unsupported(Survey(Library(graph.library), nodes=graph.node).missing_ops())


def _flow(meta_graph: Any, signature: str | None) -> Dataflow:
    signatures = signature_defs(meta_graph)
    outputs = signatures[chosen_signature(signatures, signature)].outputs
    parts = ((key, at, name) for key in sorted(outputs) for at, name in enumerate(tensor_names([outputs[key]])))
    return Dataflow(meta_graph.graph_def, {f"{key}/{at}" if at else key: name for key, at, name in parts})


def _unsupported(ops: Sequence[str]) -> str:
    return f"Unsupported ops: {', '.join(ops) or 'none'}"


def _dtype_name(number: int) -> str:
    try:
        return as_dtype(number % _REFERENCE).name
    except TypeError:
        return f"dtype {number}"


def _shape(dims: Dims) -> str:
    return "any shape" if dims is None else shapes.show(dims)


def _table(title: str, rows: Sequence[Row]) -> Iterator[str]:
    widths = [min(max(map(len, column)), 100) for column in zip(*rows, strict=True)]
    yield title
    yield from (f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)
