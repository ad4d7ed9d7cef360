"""Letting a program stand between `tf.Variable(...)` and the variable that it makes."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

_creators = contextvars.ContextVar[tuple[Callable[..., Any], ...]]("creators", default=())


@contextlib.contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """A context in which `tf.Variable(...)` is `variable_creator(next_creator, **arguments)`, the innermost first."""
    token = _creators.set((*_creators.get(), variable_creator))
    try:
        yield
    finally:
        _creators.reset(token)


class MadeByCreators(type):
    """The metaclass of `Variable`. Its subclasses are made directly."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        """Make an instance, by way of the creators in scope."""
        make: Callable[..., Any] = super().__call__
        if not _creators.get() or any(isinstance(base, MadeByCreators) for base in cls.__bases__):
            return make(*args, **kwargs)
        given = inspect.signature(vars(cls)["__init__"]).bind(None, *args, **kwargs)
        given.apply_defaults()
        del given.arguments["self"]
        for creator in _creators.get():
            make = functools.partial(creator, make)
        return make(**given.arguments)
