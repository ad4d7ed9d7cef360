"""Putting a thread's Python calls on the timeline."""

from __future__ import annotations

import sys
import time
from types import FrameType

from tensorbrook.compiler.profile import Span
from tensorbrook.core import errors
from tensorbrook.core.location import is_ours
from tensorbrook.lib.profiler.recording import Recording


def follow_calls(recording: Recording) -> None:
    """Record this thread's calls of the user's functions, and their calls into this package, until `recording` closes.

    Raises FailedPreconditionError if another profiler holds Python's hook.
    """
    if sys.getprofile() is not None:
        raise errors.FailedPreconditionError(None, None, "python_tracer_level must be 0 while another profiler runs")
    starts: dict[FrameType, int] = {}
    entry: FrameType | None = None  # the running call into this package, whose insides are not shown

    def hook(frame: FrameType, event: str, _: object) -> None:
        nonlocal entry
        if not recording.is_open:
            sys.setprofile(None)  # only this thread can do it, and any thread may have stopped the session
        elif event == "call" and entry is None:
            entry = frame if is_ours(frame) else None
            # A `Trace` begins inside one call of the profiler and ends inside another, and slices must nest.
            if frame.f_globals.get("__package__") != __package__:
                starts[frame] = time.perf_counter_ns()
        elif event == "return":
            if frame is entry:
                entry = None
            if frame in starts:
                code = frame.f_code
                details = {"location": f"{code.co_filename}:{code.co_firstlineno}"}
                recording.append(Span(code.co_qualname, "python", starts.pop(frame), time.perf_counter_ns(), details))

    sys.setprofile(hook)
