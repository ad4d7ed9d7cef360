"""`tensorflow.python.util.deprecation`, without which TensorBoard's reader opens only one file."""

import contextlib


def silence() -> contextlib.AbstractContextManager[None]:
    """A context with no warnings of deprecation, of which there are none."""
    return contextlib.nullcontext()
