"""Collecting the time that each kernel takes."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensorbrook.core.tensor import NDArray


class Call(NamedTuple):
    """One native call. Times are in nanoseconds; a kernel in a loop has the total over all turns."""

    function: str
    thread: int
    start: int
    end: int
    labels: Sequence[str]
    times: NDArray


sessions: list[list[Call]] = []  # every native call is added to each


@contextlib.contextmanager
def timing(function: str, labels: Sequence[str]) -> Iterator[NDArray]:
    """The counters for one call, which its back end adds to."""
    times, start = np.zeros(len(labels), np.int64), time.perf_counter_ns()
    yield times
    call = Call(function, threading.get_ident(), start, time.perf_counter_ns(), labels, times)
    for calls in sessions:
        calls.append(call)
