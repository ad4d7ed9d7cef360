"""The public names of a library and their signatures, as plain data."""

import enum
import inspect
import re
from types import ModuleType
from typing import NamedTuple

REQUIRED, OPAQUE = "(required)", "(an object)"
_NAMESPACE = re.compile("/tensorflow/_api/|/tensorbrook/api/")
# Second names of whole namespaces, and Keras, which is a package of its own.
_SKIPPED = {
    "keras",
    "losses",
    "metrics",
    "optimizers",
    "initializers",
    "compat.v2",
    "compat.v1.compat",
    "compat.v1.keras",
}


class Parameter(NamedTuple):
    name: str
    kind: str
    default: object


def surface(tf):
    """For each public name, "module", its parameters, or None if it has none. A class's members are names too."""
    found = {}

    def walk(module, path):
        for name in dir(module):
            if name.startswith("_") or ".".join([*path[1:], name]) in _SKIPPED:
                continue
            value, full = getattr(module, name), ".".join([*path, name])
            if not isinstance(value, ModuleType):
                found[full] = _parameters(value)
                if path[-1] == "raw_ops" and found[full]:  # which take only keywords, whatever their signatures say
                    found[full] = [x._replace(kind="KEYWORD_ONLY") for x in found[full]]
                if inspect.isclass(value) and str(value.__module__).startswith("tensor"):
                    found.update(_members(value, full))
            elif _NAMESPACE.search(vars(value).get("__file__") or ""):
                found[full] = "module"
                walk(value, [*path, name])

    walk(tf, ["tf"])
    return found


def _members(cls, path):
    for name in dir(cls):
        if not name.startswith("_"):
            member = inspect.getattr_static(cls, name, None)
            is_method = inspect.isfunction(member) or isinstance(member, staticmethod | classmethod)
            parameters = _parameters(getattr(cls, name)) if is_method else None
            yield f"{path}.{name}", parameters[1:] if parameters and inspect.isfunction(member) else parameters


def _parameters(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, enum.Enum)):
        return None
    # A metaclass's `__call__`, or a `__new__` that takes anything, hides the constructor.
    has_constructor = inspect.isclass(value) and inspect.isfunction(value.__init__)
    try:
        parameters = list(inspect.signature(value.__init__ if has_constructor else value).parameters.values())
    except (TypeError, ValueError):  # written in C
        return None
    return [Parameter(x.name, x.kind.name, _default(x.default)) for x in parameters[has_constructor:]]


def _default(value):
    if value is inspect.Parameter.empty:
        return REQUIRED
    if isinstance(value, enum.Enum) and isinstance(value, str):
        return value.value
    if isinstance(value, enum.Enum) or type(value).__name__ == "DType":
        return value.name
    if isinstance(value, list | tuple):
        return [_default(item) for item in value]
    return value if type(value) in (bool, int, float, str, bytes, type(None)) else OPAQUE
