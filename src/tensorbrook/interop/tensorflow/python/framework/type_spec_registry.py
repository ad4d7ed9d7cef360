"""`tensorflow.python.framework.type_spec_registry`: the names by which files refer to classes of `TypeSpec`."""

from __future__ import annotations

from collections.abc import Callable

from tensorbrook import api as tf
from tensorbrook.core.spec import TypeSpec

_BUILT_IN = (tf.TensorSpec, tf.SparseTensorSpec, tf.RaggedTensorSpec, tf.IndexedSlicesSpec, tf.OptionalSpec)
_classes: dict[str, type[TypeSpec]] = {f"tf.{cls.__name__}": cls for cls in _BUILT_IN}


def register(name: str) -> Callable[[type[TypeSpec]], type[TypeSpec]]:
    """A decorator that gives a class its name, such as "project.MySpec"."""

    def decorate(cls: type[TypeSpec]) -> type[TypeSpec]:
        if _classes.setdefault(name, cls) is not cls:
            raise ValueError(f"{name!r} is already the name of {_classes[name]}")
        return cls

    return decorate


def get_name(cls: type[TypeSpec]) -> str:
    """The name of a registered class."""
    for name, registered in _classes.items():
        if registered is cls:
            return name
    raise ValueError(f"The TypeSpec {cls.__name__} has not been registered")


def lookup(name: str) -> type[TypeSpec]:
    """The class that is registered as `name`."""
    if name not in _classes:
        raise ValueError(f"No TypeSpec has been registered as {name!r}")
    return _classes[name]
