"""What a profiling session keeps: the start of the timeline, and totals for the whole run."""

from __future__ import annotations

import threading
import time

import numpy as np

from tensorbrook.compiler.profile import Call, Label, Span
from tensorbrook.core.tensor import NDArray

MOST_SLICES = 250_000  # on the timeline


class Recording:
    """Listens to every thread. Once the timeline is full, memory grows only with the number of different kernels."""

    def __init__(self, *, shows_kernels: bool, delay_ms: int) -> None:
        self.shows_kernels = shows_kernels
        self.start = time.perf_counter_ns() + delay_ms * 1_000_000
        self.timeline: list[tuple[int, Call | Span]] = []  # each event with its thread, in the order that they ended
        self.threads: dict[int, str] = {}
        self.dropped = 0
        self.totals: dict[tuple[Label, ...], tuple[NDArray, NDArray]] = {}  # the time and the runs of each kernel
        self._slices = 0
        self._lock = threading.RLock()
        self.is_open = True

    def append(self, event: Call | Span, /) -> None:
        """Take an event that has just ended on this thread, unless it began before the recording."""
        with self._lock:
            if not self.is_open or event.start < self.start:
                return
            if isinstance(event, Span):
                self._keep(event, 1)
                return
            times, runs = self.totals.get(event.labels, (0, 0))
            self.totals[event.labels] = event.times + times, (event.times > 0).astype(np.int64) + runs
            if event.is_native:
                self._keep(event, 1 + len(event.labels))
            elif self.shows_kernels:
                self._keep(event, 1)

    def close(self) -> None:
        """Take no more events, so that what is here can be read while other threads still run."""
        with self._lock:
            self.is_open = False

    def _keep(self, event: Call | Span, slices: int) -> None:
        self._slices += slices
        if self._slices > MOST_SLICES:
            self.dropped += 1
            return
        thread = threading.get_native_id()
        self.threads[thread] = threading.current_thread().name
        self.timeline.append((thread, event))
