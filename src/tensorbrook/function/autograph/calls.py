"""Deciding which callables to convert, and converting each code object once."""

from __future__ import annotations

import functools
import os
import types
import weakref
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeVar

from tensorbrook.function.autograph import branches, operators, overloads, state
from tensorbrook.function.autograph.frame import Frame
from tensorbrook.function.autograph.loops import Loop
from tensorbrook.function.autograph.rewrite import rewrite
from tensorbrook.function.autograph.source import compile_like, definition_of
from tensorbrook.function.autograph.staged_loop import LoopOptions
from tensorbrook.function.autograph.syntax import RUNTIME

Method = TypeVar("Method", bound=Callable[..., Any])

# These never branch on a symbolic tensor, and converting them would only take time.
_LIBRARIES = frozenset(
    {
        *("tensorbrook", "tensorflow", "keras", "tf_keras", "tensorflow_probability", "tensorboard", "sonnet", "absl"),
        *("numpy", "scipy", "pandas", "matplotlib", "sklearn", "PIL", "h5py", "google", "ml_dtypes", "optree"),
        *("attr", "tqdm", "rich", "wrapt", "IPython", "ipykernel", "pytest", "_pytest", "hypothesis"),
    }
)
# These trace the functions that they are given.
_TRACERS = frozenset({"cond", "while_loop", "map_fn", "scan", "foldl", "foldr", "vectorized_map"})
_STANDARD_LIBRARY = (os.__file__.removesuffix("os.py"), "<frozen ")

_converted: dict[int, CodeType | None] = {}  # by id, since code objects from different files can be equal


def converted(function: Any) -> Any:
    """What to call in place of `function`: its converted form, or itself if it has none."""
    kind = type(function)
    if kind is FunctionType:
        return _converted_function(function)
    if kind is MethodType:
        inner = converted(function.__func__)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if kind is functools.partial:
        return functools.partial(converted(function.func), *function.args, **function.keywords)
    method = next((vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base)), None)
    if type(method) is FunctionType and (inner := _converted_function(method)) is not method:
        return MethodType(inner, function)
    return function


def _callee(function: Any) -> Any:
    if type(function) is FunctionType and function.__name__ in _TRACERS and _is_library(function):
        return functools.partial(_call_with_converted, function)
    if type(function) is MethodType and getattr(function.__func__, "converts_callees", None) is True:
        return functools.partial(_call_with_converted, function)
    return overloads.BY_ID.get(id(function)) or converted(function)


def converts_callees(method: Method) -> Method:
    """Mark a library's method whose functions, when converted code passes them to it, are converted too."""
    vars(method)["converts_callees"] = True
    return method


def _call_with_converted(function: FunctionType | MethodType, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(converted, args), **{name: converted(value) for name, value in kwargs.items()})


def _converted_function(function: FunctionType) -> Any:
    code = function.__code__
    if RUNTIME in code.co_freevars or "_do_not_convert" in vars(function):
        return function
    if _is_library(function):
        return _with_converted_target(function)
    if id(code) not in _converted:
        _converted[id(code)] = _convert(function)
        weakref.finalize(code, _converted.pop, id(code), None)
    new = _converted[id(code)]
    if new is None:
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True), **{RUNTIME: _HOOKS})
    return _like(function, new, [cells[name] for name in new.co_freevars])


def _is_library(function: FunctionType) -> bool:
    path = function.__code__.co_filename
    if path.startswith(_STANDARD_LIBRARY) and "-packages" not in path:
        return True
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES


def _with_converted_target(wrapper: FunctionType) -> Any:
    """A library's decorator, such as `tf.custom_gradient`, around the converted form of the user's function."""
    target = vars(wrapper).get("__wrapped__")
    if type(target) is not FunctionType or (inner := _converted_function(target)) is target:
        return wrapper
    cells = [CellType(inner) if state.contents(cell) is target else cell for cell in wrapper.__closure__ or ()]
    return _like(wrapper, wrapper.__code__, cells)


def _like(function: FunctionType, code: CodeType, cells: list[CellType]) -> FunctionType:
    new = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, tuple(cells))
    new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
    return new


def _convert(function: FunctionType) -> CodeType | None:
    definition = definition_of(function)
    if definition is None:
        return None
    try:
        rewrite(definition.node, definition.class_name)
        code = compile_like(definition, function.__code__)
    except (SyntaxError, RecursionError):  # the hooks took it past Python's limits on nesting
        return None
    return code if {*code.co_freevars} <= {RUNTIME, *function.__code__.co_freevars} else None


_HOOKS = CellType(
    types.SimpleNamespace(
        callee=_callee,
        Frame=Frame,
        if_=branches.if_,
        unless=branches.unless,
        Loop=Loop,
        LoopOptions=LoopOptions,
        Site=state.Site,
        Attribute=state.Attribute,
        Item=state.Item,
        **{name: getattr(operators, name) for name in operators.__all__},
    )
)
