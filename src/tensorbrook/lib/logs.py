"""`tf.compat.v1.logging`."""

from __future__ import annotations

import collections
import sys
from typing import Any

from tensorbrook.lib.diagnostics import get_logger

_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def log_if(level: int, msg: str, condition: Any, *args: Any) -> None:
    """Log if `condition` is true."""
    if condition:
        get_logger().log(level, msg, *args, stacklevel=2)


def log_every_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Log the first time that the calling line runs, and every `n`th time after that."""
    if _earlier_calls() % n == 0:
        get_logger().log(level, msg, *args, stacklevel=2)


def log_first_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Log the first `n` times that the calling line runs."""
    if _earlier_calls() < n:
        get_logger().log(level, msg, *args, stacklevel=2)


def _earlier_calls() -> int:
    caller = sys._getframe(2)
    line = caller.f_code.co_filename, caller.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def set_verbosity(v: int | str) -> None:
    """Log only messages of this level and above."""
    get_logger().setLevel(v)
