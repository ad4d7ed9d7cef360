"""What the modules under `api` do beyond re-exporting: load heavy names on first use, and explain missing ones.

An import under `if TYPE_CHECKING:` is carried out when its name is first asked for, so the one line serves both type
checkers and programs. `from x import *` makes `x` the place to look for every name that the module lacks.
"""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
from types import ModuleType
from typing import Any, NamedTuple

PACKAGE = "tensorbrook"
API = f"{PACKAGE}.api"
_NOT_EXPORTED = {"TYPE_CHECKING", "annotations"}

_KERAS_NAMES = ("keras", "initializers", "losses", "metrics", "optimizers")
# Names that this layer supplies, as `api` cannot import it. `dir` leaves them out, so that listing imports no Keras.
_SUPPLIED = {
    (API, "__internal__"): (f"{PACKAGE}.interop", "internal"),
    (f"{API}.experimental", "dtensor"): (f"{PACKAGE}.interop", "dtensor"),
    (f"{API}.compat.v1", "keras"): (f"{PACKAGE}.interop.keras", "keras"),
    **{(API, name): (f"{PACKAGE}.interop.keras", name) for name in _KERAS_NAMES},
}


class _Deferred(NamedTuple):
    names: dict[str, tuple[str, str]]  # the module that has each, and its name there
    bases: list[str]


@functools.cache
def _deferred(module: ModuleType) -> _Deferred:
    found = _Deferred({}, [])
    for statement in ast.parse(inspect.getsource(module)).body:
        for line in statement.body if isinstance(statement, ast.If) else [statement]:
            if isinstance(line, ast.ImportFrom) and line.module:
                for alias in line.names:
                    if alias.name == "*":
                        found.bases.append(line.module)
                    elif line is not statement:
                        found.names[alias.asname or alias.name] = line.module, alias.name
    return found


def _origin(module: ModuleType, name: str) -> tuple[str, str] | None:
    """Where a name that `module` has not yet loaded comes from."""
    deferred = _deferred(module)
    if name in deferred.names:
        return deferred.names[name]
    if (module.__name__, name) in _SUPPLIED:
        return _SUPPLIED[module.__name__, name]
    bases = map(importlib.import_module, deferred.bases)
    return next(((base.__name__, name) for base in bases if name in vars(base) or _origin(base, name)), None)


def is_namespace(value: object) -> bool:
    """Whether `value` is one of the `tf.*` modules, as opposed to a part of the implementation."""
    return isinstance(value, ModuleType) and (value.__name__ == PACKAGE or f"{value.__name__}.".startswith(f"{API}."))


class Namespace(ModuleType):
    """A `tf.*` module."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        origin = None if name.startswith("__") and name != "__internal__" else _origin(self, name)
        if origin is None:
            public = self.__name__.replace(API, PACKAGE).replace(PACKAGE, "tf")
            raise AttributeError(
                f"{public} has no attribute '{name}'. If TensorFlow has {public}.{name}, then tensorbrook does not "
                "support it: docs/compatibility.md says what is supported."
            )
        source, original = origin
        if source == self.__name__:
            value = importlib.import_module(f"{source}.{original}")
        else:
            value = getattr(__import__(source, fromlist=[original]), original)
        setattr(self, name, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a module makes it an attribute of its package, which is how a new namespace comes to be known."""
        if is_namespace(value):
            adopt(value)
        elif isinstance(value, ModuleType) and value.__name__ == f"{PACKAGE}.{name}" and _origin(self, name):
            return  # The package that implements a namespace, such as `data`, must not hide it.
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        deferred = _deferred(self)
        own = (name for name, x in vars(self).items() if is_namespace(x) or not isinstance(x, ModuleType))
        inherited = (
            name for base in deferred.bases for name in dir(importlib.import_module(base)) if name != "__path__"
        )
        made = vars(self).get("__dir__", tuple)()  # by the module's own `__getattr__`
        return sorted({*own, *deferred.names, *inherited, *made} - _NOT_EXPORTED - {"api"})


def adopt(module: ModuleType) -> None:
    """Make a module, and the namespaces in it, behave as a `Namespace`."""
    if not isinstance(module, Namespace):
        module.__class__ = Namespace
        for name, value in list(vars(module).items()):
            if isinstance(value, ModuleType):
                delattr(module, name)
                setattr(module, name, value)
