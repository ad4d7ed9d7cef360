"""`tf.function`."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any, overload

from tensorbrook.core import nest
from tensorbrook.core.spec import TypeSpec
from tensorbrook.core.tensor import EagerTensor
from tensorbrook.function.arguments import Arguments, conformed
from tensorbrook.function.concrete import ConcreteFunction
from tensorbrook.function.explain import Explanation, explain
from tensorbrook.function.traces import Traces


class _Mode:
    eager = False


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make every `tf.function` call its Python function directly, for debugging; or stop doing so."""
    _Mode.eager = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    """What `run_functions_eagerly` last set."""
    return _Mode.eager


class Function:
    """A Python function that is traced once for each kind of argument, and compiled for each set of shapes."""

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None, reduce_retracing: bool
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"tf.function needs a callable, got {type(python_function).__name__}")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature = python_function, _checked_signature(input_signature)
        self._name = getattr(python_function, "__name__", type(python_function).__name__)
        self._signature = inspect.signature(python_function)
        self._reduce_retracing = reduce_retracing
        self._traces = Traces(self._name, relax=reduce_retracing)
        self._methods: dict[int, dict[str, Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the trace for these arguments."""
        if _Mode.eager:
            return self.python_function(*args, **kwargs)
        key = tuple([(x.array.dtype, x.array.shape) for x in args if type(x) is EagerTensor])
        is_plain = len(key) == len(args) and not kwargs
        if is_plain and (trace := self._traces.shortcuts.get(key)):
            return trace.call_flat(args)
        arguments = self._bind(args, kwargs)
        if self.input_signature is None:
            trace = self._traces.find(self.python_function, self._signature, arguments)
        else:
            trace = self._trace_for_signature(arguments)
        if is_plain and len(arguments.leaves) == len(args):
            self._traces.remember(key, trace)
        return trace.call_flat(arguments.tensors(), arguments.leaves)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which a `TensorSpec` may stand for a tensor."""
        if self.input_signature is None:
            return self._traces.find(self.python_function, self._signature, self._bind(args, kwargs), exactly=True)
        return self._trace_for_signature(self._bind(args if args or kwargs else self.input_signature, kwargs))

    def experimental_get_tracing_count(self) -> int:
        """How many times the Python function has been traced."""
        return self._traces.count

    def explain(self, *, kernels: bool = False) -> Explanation:
        """Say what has run as native code and what on NumPy, and why. With `kernels`, list the ops fused into each."""
        return explain(self._name, self._traces.made, kernels=kernels)

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        values = call.arguments
        for name, specs in self._specs().items():
            values[name] = conformed(name, values[name], specs)
        return Arguments(values)

    def _specs(self) -> dict[str, Any]:
        """`input_signature` by parameter name."""
        if self.input_signature is None:
            return {}
        try:
            return self._signature.bind(*self.input_signature).arguments
        except TypeError as error:
            raise TypeError(f"`input_signature` does not fit {self._name}{self._signature}: {error}") from None

    def _trace_for_signature(self, arguments: Arguments) -> ConcreteFunction:
        general = Arguments({**arguments.values, **self._specs()})
        return self._traces.find(self.python_function, self._signature, general, exactly=True)

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """As a method, it has traces of its own for each instance. They go when the instance does."""
        if instance is None or not hasattr(self.python_function, "__get__"):
            return self
        method = self.python_function.__get__(instance, owner)
        if id(instance) not in self._methods:
            state = vars(Function(method, self.input_signature, self._reduce_retracing))
            del state["python_function"], state["__wrapped__"]  # which would keep the instance alive
            self._methods.setdefault(id(instance), state)
            weakref.finalize(instance, self._methods.pop, id(instance), None)
        bound = object.__new__(Function)
        vars(bound).update(self._methods[id(instance)], python_function=method, __wrapped__=method)
        return bound

    def __deepcopy__(self, memo: Any) -> Function:
        return self

    def __repr__(self) -> str:
        return f"<tf.function {self._name}{self._signature}>"


def _checked_signature(input_signature: Sequence[Any] | None) -> tuple[Any, ...] | None:
    if input_signature is None:
        return None
    if not isinstance(input_signature, list | tuple):
        raise TypeError(f"`input_signature` must be a list or tuple, got {type(input_signature).__name__}")
    for spec in nest.flatten(input_signature):
        if not isinstance(spec, TypeSpec):
            raise TypeError(f"`input_signature` must hold only TensorSpecs and nests of them, got {spec!r}")
    return tuple(input_signature)


@overload
def function(func: Callable[..., Any], *args: Any, **options: Any) -> Function: ...
@overload
def function(func: None = None, *args: Any, **options: Any) -> Callable[[Callable[..., Any]], Function]: ...
def function(  # type: ignore[misc]
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: str | None = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Make `func` run as a compiled graph. Every function is compiled, so `jit_compile` changes nothing."""
    unsupported = {
        "experimental_implements": experimental_implements,
        "experimental_autograph_options": experimental_autograph_options,
        "experimental_attributes": experimental_attributes,
        "experimental_follow_type_hints": experimental_follow_type_hints,
    }
    for name, value in unsupported.items():
        if value:
            raise NotImplementedError(f"tf.function does not support `{name}`")

    def decorate(python_function: Callable[..., Any]) -> Function:
        return Function(python_function, input_signature, bool(reduce_retracing or experimental_relax_shapes))

    return decorate if func is None else decorate(func)
