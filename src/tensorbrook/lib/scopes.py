"""`tf.name_scope`."""

from __future__ import annotations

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
        if not self._name or self._name.endswith("/"):
            context.name_scope = self._name
        else:
            whole = context.name_scope + self._name
            context.name_scope = f"{whole if context.tracer is None else context.tracer.scope_name(whole)}/"
        return context.name_scope

    def __exit__(self, *exception: object) -> None:
        local.context.name_scope = self._outer.pop()


def get_current_name_scope() -> str:
    """The prefix that the enclosing name scopes make, without its last "/"."""
    return local.context.name_scope.removesuffix("/")
