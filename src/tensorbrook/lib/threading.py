"""`tf.config.threading`."""

from __future__ import annotations

import operator

from tensorbrook.backends.cpu import threads

MOST_THREADS = 1024


class _InterOp:
    count = 0


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Run compiled code on this many threads from now on; 0 means as many as the process may use."""
    threads.set_thread_count(_checked(num_threads))


def get_intra_op_parallelism_threads() -> int:
    """What `set_intra_op_parallelism_threads` last set."""
    return threads.chosen_thread_count()


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Limit how many ops run at once. Kernels run one after another, which is within any limit."""
    _InterOp.count = _checked(num_threads)


def get_inter_op_parallelism_threads() -> int:
    """What `set_inter_op_parallelism_threads` last set."""
    return _InterOp.count


def _checked(num_threads: int) -> int:
    if not 0 <= operator.index(num_threads) <= MOST_THREADS:
        raise ValueError(f"The number of threads must be from 0 to {MOST_THREADS}, got {num_threads}")
    return operator.index(num_threads)
