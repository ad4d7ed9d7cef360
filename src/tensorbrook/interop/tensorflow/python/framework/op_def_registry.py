"""`tensorflow.python.framework.op_def_registry`."""

from typing import Any

from tensorbrook.saving import op_defs


def get(name: str) -> Any:
    """The `OpDef` message of an op, or None."""
    definition = op_defs.find(name)
    return None if definition is None else definition.to_proto()
