"""TensorFlow 1's summaries, and its order of arguments for the parsers."""

from __future__ import annotations

from typing import Any, Self

from tensorbrook.core import dtypes
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.tensor import Tensor
from tensorbrook.graphs.defaults import add_to_collections, get_collection
from tensorbrook.lib.io import csv_fields, parsing, tensors, wire
from tensorbrook.lib.scopes import name_scope
from tensorbrook.lib.summary import events, serialized
from tensorbrook.ops import filesystem

_SUMMARIES = "summaries"


def _collected(op: Any, name: str, values: Any, collections: Any, family: str | None) -> Tensor:
    prefix = f"{family}/" if family else ""
    with name_scope(prefix + name.replace(" ", "_").replace(":", "_").strip("/")) as scope:
        summary: Tensor = op(prefix + scope.rstrip("/"), values)
    if not executing_eagerly():
        add_to_collections([_SUMMARIES] if collections is None else collections, summary)
    return summary


def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialised `Summary` of a number, which `merge_all` includes."""
    return _collected(serialized.scalar_summary, name, tensor, collections, family)


def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialised `Summary` of a tensor's distribution, which `merge_all` includes."""
    return _collected(serialized.histogram_summary, name, values, collections, family)


def merge(inputs: Any, collections: Any = None, name: str | None = None) -> Tensor:
    """Several serialised summaries as one."""
    summary = serialized.merge_summary(list(inputs), name=name)
    if collections:
        add_to_collections(collections, summary)
    return summary


def merge_all(key: str = _SUMMARIES, scope: str | None = None, name: str | None = None) -> Tensor | None:
    """The default graph's summaries as one, or None if it has none."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None


class FileWriter:
    """Writes the summaries that a session has computed to a new event file."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        if session is not None:
            raise NotImplementedError("A FileWriter cannot share its file through a `session`")
        self._logdir = filesystem.as_text(logdir)
        self._file = events.EventFile(self._logdir, max_queue, flush_secs, filename_suffix or "")
        if graph is not None or graph_def is not None:
            self.add_graph(graph_def if graph is None else graph)

    def get_logdir(self) -> str:
        """The folder of the file."""
        return self._logdir

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Write a `Summary`, or its bytes."""
        message = wire.read("Summary", summary if isinstance(summary, bytes) else summary.SerializeToString())
        self._file.add(step=int(global_step or 0), summary=message)

    def add_graph(self, graph: Any, global_step: Any = None) -> None:
        """Write a graph or a `GraphDef`."""
        proto = graph.as_graph_def(add_shapes=True) if hasattr(graph, "as_graph_def") else graph
        self._file.add(step=int(global_step or 0), graph_def=proto.SerializeToString())

    def add_event(self, event: Any) -> None:
        """Write an `Event`."""
        self._file.write(event)

    def flush(self) -> None:
        """Let readers see every event so far."""
        self._file.flush()

    def close(self) -> None:
        """Flush, and finish the file."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def parse_example(serialized: Any, features: Any, name: str | None = None, example_names: Any = None) -> Any:
    """`tf.io.parse_example`."""
    return parsing.parse_example(serialized, features, example_names, name)


def parse_single_example(serialized: Any, features: Any, name: str | None = None, example_names: Any = None) -> Any:
    """`tf.io.parse_single_example`."""
    return parsing.parse_single_example(serialized, features, example_names, name)


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Any = None,
) -> list[Tensor]:
    """`tf.io.decode_csv`."""
    return csv_fields.decode_csv(records, record_defaults, field_delim, use_quote_delim, na_value, select_cols, name)


def serialize_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """`tf.io.serialize_sparse`."""
    return tensors.serialize_sparse(sp_input, out_type, name)


def serialize_many_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """`tf.io.serialize_many_sparse`."""
    return tensors.serialize_many_sparse(sp_input, out_type, name)
