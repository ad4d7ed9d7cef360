"""A recording in Chrome's JSON trace format, where times are in microseconds and a thread's slices must nest."""

from __future__ import annotations

import json
import linecache
import math
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from tensorbrook.compiler.profile import Call, Label, Span
from tensorbrook.lib.profiler.recording import Recording


def save(recording: Recording, logdir: str) -> None:
    """Write the trace to a new folder, where TensorFlow would put its own."""
    folder = Path(logdir, "plugins", "profile", f"{datetime.now():%Y_%m_%d_%H_%M_%S_%f}")
    folder.mkdir(parents=True)
    with (folder / "tensorbrook.trace.json").open("w", encoding="ascii") as file:
        events = map(json.dumps, _events(recording))
        file.write(f'{{"traceEvents": [\n{next(events)}')
        file.writelines(f",\n{event}" for event in events)
        file.write(f'\n], "otherData": {{"dropped_events": {recording.dropped}}}}}\n')


def _events(recording: Recording) -> Iterator[dict[str, Any]]:
    process = os.getpid()
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": "tensorbrook"}}
    for thread, name in recording.threads.items():
        yield {"ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": {"name": name}}
    for thread, event in sorted(recording.timeline, key=lambda entry: (entry[1].start, -entry[1].end)):
        for span in [event] if isinstance(event, Span) else _spans(event, recording.shows_kernels):
            yield {
                "ph": "X",
                "name": span.name,
                "cat": span.category,
                "pid": process,
                "tid": thread,
                "ts": _microseconds(span.start - recording.start),
                "dur": _microseconds(span.end - span.start),
                "args": span.details,
            }


def _microseconds(nanoseconds: int) -> float:
    """Perfetto multiplies by 1000 and truncates, so a float just too small would make neighbouring slices overlap."""
    return math.nextafter(nanoseconds / 1000, math.inf) if nanoseconds else 0.0


def _spans(call: Call, shows_kernels: bool) -> Iterator[Span]:
    """The call, then its kernels. Only their durations are known, so they are laid end to end from its start."""
    if not call.is_native:
        yield Span(str(call.labels[0]), "numpy", call.start, call.end, _details(call, call.labels[0]))
        return
    yield Span(call.function, "call", call.start, call.end, {})
    if not shows_kernels:
        return
    start = call.start
    for label, time in zip(call.labels, call.times.tolist(), strict=True):
        end = min(start + time, call.end)  # the back end reads another clock
        if end > start:
            name, category = (f"all turns of {label}", "loop total") if label.in_loop else (str(label), "kernel")
            yield Span(name, category, start, end, _details(call, label))
            start = end


def _details(call: Call, label: Label) -> dict[str, str]:
    if label.location is None:
        return {"function": call.function}
    file, line, _ = label.location
    return {"function": call.function, "location": f"{file}:{line}", "source": linecache.getline(file, line).strip()}
