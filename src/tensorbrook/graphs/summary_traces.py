"""Graphs as summaries, for TensorBoard's dashboard of graphs."""

from __future__ import annotations

import logging
from typing import Any

from tensorbrook.control.call import Subroutine
from tensorbrook.core.context import executing_eagerly
from tensorbrook.graphs import graph as graph_views  # noqa: F401 (it gives traced graphs `as_graph_def`)
from tensorbrook.lib.profiler import session as profiling
from tensorbrook.lib.schema import message_class
from tensorbrook.lib.summary import writers

_PLUGIN = {"plugin_name": "graph_run_metadata_graph", "content": b"1"}
_log = logging.getLogger("tensorbrook")


class _Trace:
    is_on = False
    profiler_outdir: Any = None


def graph(graph_data: Any) -> bool:
    """Write a graph or a `GraphDef`, and tell whether it was written."""
    if not executing_eagerly():
        raise ValueError("tf.summary.graph cannot be called inside a tf.function")
    proto = graph_data.as_graph_def() if hasattr(graph_data, "as_graph_def") else graph_data
    if not isinstance(proto, message_class("GraphDef")):
        raise ValueError(f"`graph_data` must be a graph or a GraphDef, got {type(graph_data).__name__}")
    writer = writers.choices.writer
    if writer is None or writer.file is None or not writers.should_record_summaries():
        return False
    writer.file.add(graph_def=proto.SerializeToString())
    return True


def trace_on(graph: bool = True, profiler: bool = False, profiler_outdir: Any = None) -> None:
    """Start noting the graph of each `tf.function` that runs and, with `profiler`, profiling into `profiler_outdir`."""
    if not executing_eagerly() or _Trace.is_on:
        _log.warning("trace_on did nothing: it must be called eagerly, when no trace is on.")
        return
    if profiler and profiler_outdir is None:
        _log.warning("trace_on was given no `profiler_outdir`, so there will be no profile.")
    elif profiler:
        profiling.start(profiler_outdir)
        _Trace.profiler_outdir = profiler_outdir
    _Trace.is_on, Subroutine.called = True, {} if graph else None


def trace_off() -> None:
    """Stop the trace, and drop what it has noted."""
    _stop(save=False)


def _stop(*, save: bool) -> None:
    was_profiling = _Trace.profiler_outdir is not None
    _Trace.is_on, _Trace.profiler_outdir, Subroutine.called = False, None, None
    if was_profiling:
        profiling.stop(save)


def trace_export(name: str, step: Any = None, profiler_outdir: Any = None) -> None:
    """Stop the trace, and write its graphs under `name`. The profile goes to the folder that `trace_on` was given."""
    if not executing_eagerly():
        _log.warning("trace_export did nothing: it must be called eagerly.")
        return
    if not _Trace.is_on:
        raise ValueError("Call trace_on before trace_export")
    if profiler_outdir not in (None, _Trace.profiler_outdir):
        _log.warning("A profile goes to the `profiler_outdir` of trace_on, not to that of trace_export.")
    called: Any = Subroutine.called
    _stop(save=True)
    if called is not None:
        run = message_class("RunMetadata")()
        for traced in called:
            try:
                run.function_graphs.add(pre_optimization_graph=traced.as_graph_def())
            except NotImplementedError as error:
                _log.warning("The graph of %s is left out of the trace: %s", traced.name, error)
        with writers.summary_scope(name, "graph_run_metadata_graph_summary") as (tag, _):
            writers.write(tag, run.SerializeToString(), step, message_class("SummaryMetadata")(plugin_data=_PLUGIN))
