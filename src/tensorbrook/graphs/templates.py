"""`tf.compat.v1.make_template`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.graphs.scopes import VariableScope, sharing_variables, variable_scope
from tensorbrook.variables import Variable


class Template:
    """A function whose `get_variable` calls make variables the first time that it runs, and find them afterwards."""

    def __init__(self, name: str, func: Callable[..., Any], create_scope_now: bool, unique_name: str | None) -> None:
        self.name, self.func, self._unique_name = name, func, unique_name
        self.variable_scope: VariableScope | None = None
        self._variables: dict[str, Variable] = {}
        self._has_run = False
        if create_scope_now:
            with variable_scope(unique_name, name) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function in the template's own variable scope."""
        scope = variable_scope(self.variable_scope or self._unique_name, self.name, reuse=self._has_run)
        with scope as entered, sharing_variables(self._variables):
            self.variable_scope = self.variable_scope or entered
            result = self.func(*args, **kwargs)
        self._has_run = True
        return result

    @property
    def variables(self) -> list[Variable]:
        """The variables that the function has made."""
        return list(self._variables.values())

    @property
    def trainable_variables(self) -> list[Variable]:
        """The trainable ones of `variables`."""
        return [variable for variable in self.variables if variable.trainable]


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: None = None,
    **kwargs: Any,
) -> Template:
    """`func_`, with `kwargs` bound, as a function that shares its variables between calls."""
    if custom_getter_ is not None:
        raise NotImplementedError("`custom_getter_` is not supported")
    return Template(name_, functools.partial(func_, **kwargs), create_scope_now_, unique_name_)
