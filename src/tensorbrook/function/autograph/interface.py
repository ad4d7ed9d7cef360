"""The functions of `tf.autograph`."""

from __future__ import annotations

import ast
import enum
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tensorbrook.function.autograph.calls import converted
from tensorbrook.function.autograph.rewrite import rewrite
from tensorbrook.function.autograph.source import definition_of
from tensorbrook.function.autograph.syntax import RUNTIME


class Feature(enum.Enum):
    """TensorFlow's optional conversions. Those for `assert`, `==` and the order of effects are always on."""

    ALL = "ALL"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"


def check_features(features: Any) -> None:
    """Refuse the optional conversions that are not always on."""
    for feature in [features] if isinstance(features, Feature) else features or ():
        if feature not in (Feature.ASSERT_STATEMENTS, Feature.AUTO_CONTROL_DEPS, Feature.EQUALITY_OPERATORS):
            raise NotImplementedError(f"AutoGraph does not support {feature}")


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """Decorate a function so that AutoGraph leaves it, and whatever it calls, as it is."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    vars(unconverted)["_do_not_convert"] = True
    return unconverted


def to_graph(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> Any:
    """The function or method as `tf.function` converts it."""
    function = _plain_function(entity, recursive, experimental_optional_features)
    if converted(function) is function and RUNTIME not in function.__code__.co_freevars:
        raise ValueError(f"Cannot convert {entity!r}: it is in a library, or its source cannot be found or has changed")
    return converted(getattr(entity, "python_function", entity))


def to_code(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> str:
    """The source of the function as `tf.function` converts it."""
    definition = definition_of(_plain_function(entity, recursive, experimental_optional_features))
    if definition is None:
        raise ValueError(f"Cannot convert {entity!r}: its source cannot be found or has changed")
    rewrite(definition.node, definition.class_name)
    return ast.unparse(ast.fix_missing_locations(definition.node)) + "\n"


def _plain_function(entity: Any, recursive: bool, features: Any) -> FunctionType:
    if not recursive:
        raise NotImplementedError("`recursive=False` is not supported. Mark what to leave with do_not_convert.")
    check_features(features)
    entity = getattr(entity, "python_function", entity)
    function = getattr(entity, "__func__", entity)
    if not isinstance(function, FunctionType):
        raise ValueError(f"AutoGraph converts functions and methods, got {type(entity).__name__}")
    return function


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Conversion writes no log at any level. `to_code` shows what it does."""
