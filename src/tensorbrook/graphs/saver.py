"""`tf.compat.v1.train.Saver`: checkpoints that hold variables by name."""

from __future__ import annotations

import posixpath
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tensorbrook.core import dtypes, errors, shapes
from tensorbrook.core.context import executing_eagerly
from tensorbrook.graphs.defaults import get_default_graph
from tensorbrook.graphs.graph import Graph
from tensorbrook.graphs.saved_models import import_nodes
from tensorbrook.graphs.session import Session
from tensorbrook.graphs.variables import GraphKeys, GraphVariable
from tensorbrook.lib import gfile
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops import filesystem
from tensorbrook.ops.sources import placeholder
from tensorbrook.saving.checkpoints import bundle, state
from tensorbrook.saving.graph_reader import Library
from tensorbrook.variables import Variable

_V2 = 2  # of the checkpoint format


class Saver:
    """Saves and restores variables: a list, a dict by the names to use, or by default the graph's global ones.

    Outside a graph, the variables must be given and the session is None.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = _V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if saver_def or builder or defer_build or filename or write_version != _V2:
            raise NotImplementedError(
                "`saver_def`, `builder`, `defer_build`, `filename` and V1 files are not supported"
            )
        given = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES) if var_list is None else var_list
        self._variables = dict(given) if isinstance(given, Mapping) else _by_name(given)
        if not self._variables and not allow_empty:
            raise ValueError("No variables to save")
        self._reshapes, self._step_format = reshape, "08d" if pad_step_number else "d"
        self._max_to_keep, self._interval = max_to_keep, keep_checkpoint_every_n_hours * 3600
        self._next_kept = time.time() + self._interval
        self._times: dict[str, float] = {}
        self._feeds, self._assignments = {}, []  # made now, since the graph may be finalized later
        for key, variable in self._variables.items():
            if isinstance(variable, GraphVariable):
                with variable.graph.as_default(), name_scope(f"{name or 'save'}/"):
                    self._feeds[key] = placeholder(dtype=variable.dtype, shape=variable.shape.as_dims)
                    self._assignments.append(variable.assign(self._feeds[key], read_value=False))

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that may yet be deleted, oldest first."""
        return list(self._times)

    def recover_last_checkpoints(self, checkpoint_paths: Any) -> None:
        """Take over the checkpoints of an earlier run."""
        found = ((prefix, filesystem.status_of(f"{prefix}.index")) for prefix in checkpoint_paths)
        self._times = {prefix: status.mtime_nsec / 1e9 for prefix, status in found if status}

    def save(
        self,
        sess: Session | None,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Write a checkpoint, with the step after its name, and the graph beside it. Returns its prefix."""
        if strip_default_attrs or save_debug_info:
            raise NotImplementedError("`strip_default_attrs` and `save_debug_info` are not supported")
        prefix, run = filesystem.as_text(save_path), self._runner(sess)
        if global_step is not None:
            step = global_step if isinstance(global_step, int | np.integer) else run([global_step])[0]
            prefix += f"-{int(step):{self._step_format}}"
        if write_meta_graph and self._feeds and sess is not None:
            filesystem.write_atomically(f"{prefix}.{meta_graph_suffix}", _meta_graph(sess.graph).SerializeToString())
        values = zip(self._variables.items(), run(list(self._variables.values())), strict=True)
        bundle.write(prefix, ((key, np.asarray(x, variable.dtype.numpy)) for (key, variable), x in values))
        if write_state:
            self._record(prefix, latest_filename, meta_graph_suffix)
        return prefix

    def _runner(self, sess: Session | None) -> Any:
        if self._feeds and not isinstance(sess, Session):
            raise TypeError(f"`sess` must be a Session, got {sess!r}")
        return sess.run if sess is not None and self._feeds else lambda variables: [x.numpy() for x in variables]

    def _record(self, prefix: str, latest_filename: str | None, meta_graph_suffix: str) -> None:
        self._times.pop(prefix, None)
        self._times[prefix] = time.time()
        surplus = {old: self._times.pop(old) for old in list(self._times)[: -(self._max_to_keep or len(self._times))]}
        state.record(posixpath.dirname(prefix), dict.fromkeys(self._times), name=latest_filename)
        for old, when in surplus.items():
            if when > self._next_kept:
                self._next_kept += self._interval
                continue
            bundle.remove(old)
            if gfile.exists(f"{old}.{meta_graph_suffix}"):
                gfile.remove(f"{old}.{meta_graph_suffix}")

    def restore(self, sess: Session | None, save_path: Any) -> None:
        """Give every variable its value in a checkpoint; or, if any is missing or does not fit, change none."""
        if save_path is None or not bundle.exists(filesystem.as_text(save_path)):
            raise ValueError(f"There is no checkpoint at {save_path}")
        run, reader = self._runner(sess), bundle.BundleReader(filesystem.as_text(save_path))
        values = {key: self._read(reader, key, variable) for key, variable in self._variables.items()}
        if self._feeds:
            run(self._assignments, {self._feeds[key]: x for key, x in values.items()})
        for key in values.keys() - self._feeds.keys():
            self._variables[key].assign(values[key])

    def _read(self, reader: bundle.BundleReader, key: str, variable: Variable) -> Any:
        value, dims = reader.read(key), variable.shape.as_dims
        if self._reshapes and shapes.is_known(dims) and shapes.size_of(dims) == value.size:
            value = value.reshape(dims)
        if dtypes.FROM_NUMPY[value.dtype] is not variable.dtype or not shapes.compatible(dims, value.shape):
            found, wanted = f"{value.dtype} {value.shape}", f"{variable.dtype.name} {variable.shape}"
            raise errors.InvalidArgumentError(None, None, f"{key} in {reader.prefix} is {found}, but must be {wanted}")
        return value


def _by_name(variables: Any) -> dict[str, Variable]:
    found: dict[str, Variable] = {}
    for variable in variables:
        if found.setdefault(variable.name.removesuffix(":0"), variable) is not variable:
            raise ValueError(f"Two variables are named {variable.name}. Give the Saver a dict with other names.")
    return found


def _meta_graph(graph: Graph) -> Any:
    """The graph, with its collections of variables, tensors and operations. Whoever imports it makes a new saver."""
    meta_graph = message_class("MetaGraphDef")(graph_def=graph.as_graph_def())
    for key in filter(lambda key: isinstance(key, str), graph.get_all_collection_keys()):
        items = graph.get_collection(key)
        if all(isinstance(x, GraphVariable) for x in items):
            meta_graph.collection_def[key].bytes_list.value.extend(map(_variable_def, items))
        elif all(getattr(x, "graph", None) is graph for x in items):
            meta_graph.collection_def[key].node_list.value.extend(x.name for x in items)
    return meta_graph


def _variable_def(variable: GraphVariable) -> bytes:
    described = message_class("VariableDef")(
        variable_name=variable.name,
        initializer_name=getattr(variable.initializer, "name", ""),
        snapshot_name=variable.initialized_value().name,  # type: ignore[attr-defined]
        initial_value_name=variable.initial_value.name,
        is_resource=True,
        trainable=variable.trainable,
    )
    return bytes(described.SerializeToString())


def import_meta_graph(meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None) -> Any:
    """Add a saved graph to the default one, and return a `Saver` of its variables, if it has any."""
    meta_graph, graph = meta_graph_or_file, get_default_graph()
    if not isinstance(meta_graph, message_class("MetaGraphDef")):
        try:
            meta_graph = message_class("MetaGraphDef").FromString(filesystem.read_bytes(meta_graph_or_file))
        except DecodeError as error:
            raise errors.DataLossError(None, None, f"{meta_graph_or_file} is damaged: {error}") from None
    if executing_eagerly():
        raise RuntimeError("import_meta_graph needs a graph: call it inside `with tf.Graph().as_default()`")
    before = len(graph.get_collection(GraphKeys.GLOBAL_VARIABLES))
    library = Library(meta_graph.graph_def.library, meta_graph.graph_def.versions.producer)
    import_nodes(graph, meta_graph, library, import_scope)
    variables = _by_name(graph.get_collection(GraphKeys.GLOBAL_VARIABLES)[before:])
    scope = f"{import_scope}/" if import_scope else ""
    return Saver({name.removeprefix(scope): x for name, x in variables.items()}) if variables else None
