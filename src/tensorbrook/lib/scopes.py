"""`tf.name_scope` and `tf.control_dependencies`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from tensorbrook.core.context import local


class name_scope:
    """A context in which the names of new variables, modules and nodes start with `name/`.

    Scopes nest, except that a name that ends in "/" stands for the whole prefix, and "" for none.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"The name of a scope must be a string, got {type(name).__name__}")
        self._name = name
        self._outer: list[str] = []

    @property
    def name(self) -> str:
        """The name that was given."""
        return self._name

    def __enter__(self) -> str:
        context = local.context
        self._outer.append(context.name_scope)
        is_whole = not self._name or self._name.endswith("/")
        context.name_scope = self._name if is_whole else f"{context.name_scope}{self._name}/"
        return context.name_scope

    def __exit__(self, *exception: object) -> None:
        local.context.name_scope = self._outer.pop()


def get_current_name_scope() -> str:
    """The prefix that the enclosing name scopes make, without its last "/"."""
    return local.context.name_scope.removesuffix("/")


def control_dependencies(control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
    """A context whose ops run after `control_inputs`. Effects always happen in program order, so that holds already."""
    for control_input in control_inputs or ():
        if callable(control_input):
            control_input()
    return contextlib.nullcontext()
