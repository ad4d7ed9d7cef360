"""Op definitions, a file a family. Importing a family registers its ops.

A family is loaded by the code that imports it, so `import tensorbrook` pays only for those that it needs. Looking up an
op that is not yet defined, in `REGISTRY` or `late`, or walking `REGISTRY`, first loads every module of this package.
They are found by listing it: a new family needs no line here or anywhere else.
"""

import functools
import importlib
import pkgutil

from tensorbrook.core.late import REGISTRY
from tensorbrook.ops import list_lowering as list_lowering  # adds rules to ops that every loop uses


@functools.cache
def _load_all() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)


REGISTRY.load_all = _load_all
