"""`tensorflow.python.eager.context`."""

from __future__ import annotations

from tensorbrook.core.context import executing_eagerly as executing_eagerly
from tensorbrook.core.context import init_scope

eager_mode = init_scope


def async_wait() -> None:
    """Wait for the ops that have been started. Every op has finished by the time that it returns."""


class Context:
    """The process's eager state."""

    executing_eagerly = staticmethod(executing_eagerly)

    def clear_kernel_cache(self) -> None:
        """Let go of the kernels of dropped functions. Each function owns its code, so they have gone already."""


def context() -> Context:
    """The process's eager state."""
    return Context()
