"""`tf.Module`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from tensorbrook.core import nest
from tensorbrook.core.trackable import AutoTrackable
from tensorbrook.lib import scopes
from tensorbrook.variables import Variable

Method = TypeVar("Method", bound=Callable[..., Any])

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class Module(AutoTrackable):
    """A named holder of variables and other modules, which it finds in its attributes and in nests there.

    They are listed by attribute name, and a module's own come before those of its submodules.
    """

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise ValueError(f"The name of a module must be a Python identifier, got {name!r}")
        self._name = name
        with scopes.name_scope(name) as prefix:
            self._scope_name = prefix

    @property
    def name(self) -> str:
        """The name given, or else the class's in snake case."""
        return self._name

    @property
    def name_scope(self) -> scopes.name_scope:
        """The module's own name scope, inside the one in which it was made."""
        return scopes.name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables of this module and its submodules."""
        return tuple(self._flatten(predicate=lambda x: isinstance(x, Variable), expand_composites=True))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        """The trainable variables of this module and its submodules."""
        return tuple(variable for variable in Module.variables.__get__(self) if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        """The variables of this module and its submodules that are not trainable."""
        return tuple(variable for variable in Module.variables.__get__(self) if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules in this one, and in those, and so on."""
        return tuple(self._flatten(predicate=lambda x: isinstance(x, Module)))

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], bool] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
        expand_composites: bool = False,
    ) -> Iterator[Any]:
        """The leaves of the attributes that satisfy `predicate`: each once or, `with_path`, by every path to it.

        TensorFlow documents this method for subclasses to use, despite its underscore.
        """
        seen = {id(self)}
        walked: set[int] = set()

        def walk(module: Module, path: tuple[Any, ...]) -> Iterator[Any]:
            walked.add(id(module))
            children = []
            for key in sorted(vars(module), key=attribute_traversal_key):
                for inner, leaf in _leaves(module, key, expand_composites):
                    if (with_path or id(leaf) not in seen) and (predicate is None or predicate(leaf)):
                        yield ((*path, key, *inner), leaf) if with_path else leaf
                    if recursive and isinstance(leaf, Module) and (with_path or id(leaf) not in seen):
                        children.append(((*path, key, *inner), leaf))
                    seen.add(id(leaf))
            for child_path, child in children:
                if id(child) not in walked:
                    yield from walk(child, child_path)
            walked.remove(id(module))

        return walk(self, ())

    @classmethod
    def with_name_scope(cls, method: Method) -> Method:
        """Decorate a method, so that it runs in the module's name scope."""

        @functools.wraps(method)
        def in_scope(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return cast(Method, in_scope)


def _leaves(module: Module, key: str, expand_composites: bool) -> list[tuple[tuple[Any, ...], Any]]:
    try:
        return nest.flatten_with_paths(vars(module)[key], expand_composites)
    except TypeError as error:
        raise ValueError(f"Cannot look for variables in the attribute `{key}` of {module!r}: {error}") from error
