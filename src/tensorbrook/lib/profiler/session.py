"""Starting and stopping the process's one profiling session, and marking stretches of it."""

from __future__ import annotations

import os
import threading
import time
import warnings
from typing import Any, NamedTuple, Self, TextIO

from tensorbrook.compiler import profile
from tensorbrook.core import errors
from tensorbrook.lib.profiler.python_calls import follow_calls
from tensorbrook.lib.profiler.recording import MOST_SLICES, Recording
from tensorbrook.lib.profiler.table import table


class ProfilerOptions(NamedTuple):
    """What to record.

    At `host_tracer_level` 1 the timeline has calls, compiling and `Trace`s; at 2 and 3 it has kernels as well.
    `python_tracer_level` 1 adds the Python calls of the thread that starts the session. `device_tracer_level` may be 0
    or 1, since there is no device to trace. What begins in the first `delay_ms` is left out.
    """

    host_tracer_level: int = 2
    python_tracer_level: int = 0
    device_tracer_level: int = 1
    delay_ms: int | None = None


_SUPPORTED = {
    "host_tracer_level": (1, 2, 3),
    "python_tracer_level": (0, 1),
    "device_tracer_level": (0, 1),
}


class _State:
    lock = threading.Lock()
    latest: Recording | None = None
    logdir: str | None = None  # set while `latest` is running


def start(logdir: str | os.PathLike[str], options: ProfilerOptions | None = None) -> None:
    """Start profiling every thread. Raises AlreadyExistsError if a session is running."""
    if not isinstance(logdir, str | os.PathLike):
        raise errors.InvalidArgumentError(None, None, f"logdir must be a string or a path, got {logdir!r}")
    logdir, options = os.fspath(logdir), _checked(options)
    with _State.lock:
        if _State.logdir is not None:
            raise errors.AlreadyExistsError(None, None, "A profiling session is running already. Call stop() first.")
        recording = Recording(shows_kernels=options.host_tracer_level > 1, delay_ms=options.delay_ms or 0)
        if options.python_tracer_level:
            follow_calls(recording)
        _State.logdir, _State.latest = logdir, recording
        profile.sessions.append(recording)


def stop(save: bool = True) -> None:
    """Stop profiling and, if `save`, write a trace for Perfetto to a new folder in `logdir/plugins/profile`.

    Raises UnavailableError if no session is running.
    """
    with _State.lock:
        recording, logdir = _State.latest, _State.logdir
        if recording is None or logdir is None:
            raise errors.UnavailableError(None, None, "No profiling session is running. Call start() first.")
        _State.logdir = None
        profile.sessions.remove(recording)
    recording.close()
    try:
        if save:
            _save(recording, logdir)
    finally:
        recording.timeline.clear()


def print_summary(top: int | None = 20, file: TextIO | None = None) -> None:
    """Print the time of the `top` slowest kernels (None for all) of the latest session, each with its source line.

    TensorFlow has no such function. Raises UnavailableError if nothing has been profiled.
    """
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1, or None for every kernel; got {top}")
    if _State.latest is None:
        raise errors.UnavailableError(None, None, "Nothing has been profiled. Run the code inside Profile(logdir).")
    print(*table(_State.latest, top), sep="\n", file=file)


class Profile:
    """Profiles a `with` block, and saves the trace even if the block raises."""

    def __init__(self, logdir: str | os.PathLike[str], options: ProfilerOptions | None = None) -> None:
        self._logdir, self._options = logdir, options

    def __enter__(self) -> None:
        start(self._logdir, self._options)

    def __exit__(self, typ: object, value: object, tb: object) -> None:
        stop()


class Trace:
    """Puts a named slice on the timeline, from its creation to the end of its `with` block, if a session is running.

    The keyword arguments are shown beside it, as text.
    """

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name = name
        self._details: dict[str, str] | None = {} if profile.sessions else None
        self.set_metadata(**kwargs)
        self._start = time.perf_counter_ns()

    def set_metadata(self, **kwargs: Any) -> None:
        """Show more values beside the slice."""
        if self._details is not None:
            self._details.update((key, str(value)) for key, value in kwargs.items())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        details, self._details = self._details, None
        if details is not None:
            profile.publish(profile.Span(str(self._name), "user", self._start, time.perf_counter_ns(), details))


def _checked(options: ProfilerOptions | None) -> ProfilerOptions:
    if options is None:
        return ProfilerOptions()
    if not isinstance(options, ProfilerOptions):
        raise TypeError(f"options must be a ProfilerOptions, got {type(options).__name__}")
    for name, levels in _SUPPORTED.items():
        if (value := getattr(options, name)) not in levels:
            allowed = " or ".join(map(str, levels))
            raise NotImplementedError(f"The profiler supports only {name}={allowed}, got {value!r}")
    if options.delay_ms is not None and options.delay_ms < 0:
        raise ValueError(f"delay_ms must not be negative, got {options.delay_ms}")
    return options


def _save(recording: Recording, logdir: str) -> None:
    from tensorbrook.lib.profiler import chrome  # json and pathlib would slow `import tensorbrook`

    try:
        chrome.save(recording, logdir)
    except OSError as error:
        kind = errors.PermissionDeniedError if isinstance(error, PermissionError) else errors.FailedPreconditionError
        raise kind(None, None, f"Cannot write a trace under {logdir}: {error.strerror}") from error
    if recording.dropped:
        warnings.warn(
            f"A trace holds at most {MOST_SLICES:,} slices, so the last {recording.dropped:,} events are not in it. "
            "print_summary() still covers the whole session.",
            stacklevel=3,
        )
