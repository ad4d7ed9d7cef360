"""`tf.py_function` and `tf.numpy_function`: Python code as an op in a graph."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.control.gradient_tape import GradientTape
from tensorbrook.core import dtypes, errors, nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.context import executing_eagerly, init_scope, local
from tensorbrook.core.convert import convert, to_array
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.spec import TensorSpec, TypeSpec, spec_of
from tensorbrook.core.tensor import NDArray, Tensor, wrap
from tensorbrook.function.autograph.interface import do_not_convert

_STATUSES: dict[type[Exception], Any] = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
    Exception: errors.UnknownError,
}


@contextlib.contextmanager
def _as_an_op() -> Iterator[None]:
    """Run users' code eagerly, off every tape. As in TensorFlow, what it raises becomes an `OpError`."""
    try:
        with init_scope():
            yield
    except (errors.OpError, OperandError):
        raise
    except Exception as error:
        raise as_op_error(error) from error


def as_op_error(error: Exception) -> errors.OpError:
    """The `OpError` that stands for an exception from users' code."""
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    result: errors.OpError = status(None, None, f"{type(error).__name__}: {error}")
    return result


def _as_list(returned: Any, count: int) -> Sequence[Any]:
    """What a function returned, as its `count` results."""
    results = returned if isinstance(returned, list | tuple) else [] if returned is None else [returned]
    if count == 1 and len(results) > 1:
        return [returned]
    if len(results) != count:
        raise OperandError(f"`Tout` has {count} types, but the function returned {len(results)} values")
    return results


def _unknown_shapes(input: list[TensorType], *, token: Any, Tout: tuple[DType, ...]) -> list[TensorType]:
    return [TensorType(dtype, None) for dtype in Tout]


@op("PyFunc", effect=Effect.EXTERNAL)
def py_func(input: list[AnyArray], *, token: Callable[..., Any], Tout: tuple[DType, ...]) -> list[AnyArray]:
    """What a function of NumPy arrays returns."""
    with _as_an_op():
        returned = token(*(x.copy()[()] for x in input))
    arrays = [_as_array(x) for x in _as_list(returned, len(Tout))] if Tout else []
    for array, dtype in zip(arrays, Tout, strict=True):
        if (found := dtypes.as_dtype(array.dtype)) is not dtype:
            raise OperandError(f"`Tout` says {dtype.name}, but the function returned {found.name}. Use .astype().")
    return arrays


def _as_array(value: Any) -> NDArray:
    """With NumPy's dtypes for Python's numbers."""
    array = np.array(value)
    return to_array(value) if array.dtype.kind in "SUO" else array


py_func.shape_rule(_unknown_shapes)
py_func.no_gradient()


class _Run(NamedTuple):
    tape: GradientTape
    inputs: list[Tensor]
    outputs: list[Tensor]


class _Callback:
    """A function from a list of eager tensors to another.

    If `remembers`, it keeps the tape of its latest run, so that its gradient need not run it again.
    """

    def __init__(self, function: Callable[[list[Tensor]], list[Tensor]], *, remembers: bool) -> None:
        self._function, self._remembers = function, remembers
        self._latest: _Run | None = None

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        if not self._remembers:
            return self._function(inputs)
        self._latest = run = self._taped(inputs)
        return run.outputs

    def _taped(self, inputs: list[Tensor]) -> _Run:
        with GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(inputs)
            return _Run(tape, inputs, self._function(inputs))

    def gradients(self, count: int, tensors: list[Tensor]) -> list[Tensor]:
        """For the inexact ones of the `count` inputs in `tensors`. The rest are those for the inexact outputs."""
        inputs, upstream = tensors[:count], tensors[count:]
        run, self._latest = self._latest, None
        if run is None or local.context.recorders or not all(map(_same_value, run.inputs, inputs)):
            run = self._taped(inputs)
        found = run.tape.gradient(_inexact(run.outputs), _inexact(run.inputs), upstream, "zero")
        return list(map(convert, found))


def _same_value(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a.array, b.array))


def _inexact(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [x for x in tensors if x.dtype in dtypes.INEXACT]


@op("EagerPyFunc", effect=Effect.EXTERNAL)
def eager_py_func(input: list[AnyArray], *, token: _Callback, Tout: tuple[DType, ...]) -> list[AnyArray]:
    """What a function of eager tensors returns."""
    with _as_an_op():
        outputs: list[Any] = token([wrap(x.copy() if isinstance(x, np.ndarray) else x) for x in input])
    return [x.array for x in outputs]


eager_py_func.shape_rule(_unknown_shapes)


@eager_py_func.gradient
def eager_py_func_gradient(dy: list[Tensor], input: list[Tensor], token: _Callback) -> list[Tensor | None]:
    sources = _inexact(input)
    backward = _Callback(functools.partial(token.gradients, len(input)), remembers=False)
    gradients = eager_py_func.results([*input, *_inexact(dy)], token=backward, Tout=tuple(x.dtype for x in sources))
    for gradient, source in zip(gradients, sources, strict=True):
        gradient.set_shape(source.shape)
    rest = iter(gradients)
    return [next(rest) if x.dtype in dtypes.INEXACT else None for x in input]


def py_function(func: Callable[..., Any] | None = None, inp: Any = None, Tout: Any = None, name: Any = None) -> Any:
    """`func(*inp)`, run eagerly whenever the graph runs. Gradients flow to `inp`.

    `Tout` is the result's dtype or `TypeSpec`, or a list of them. With no `func`, this makes a decorator.
    """
    if func is None or inp is None:
        return _decorator(py_function, func, Tout, name=name)
    is_list = isinstance(Tout, list | tuple)
    specs = [x if isinstance(x, TypeSpec) else TensorSpec(None, x) for x in (Tout if is_list else [Tout])]
    flat_specs = nest.flatten(specs, expand_composites=True)
    arguments = [x if isinstance(x, CompositeTensor) else convert(x) for x in inp]
    inputs = [convert(x) for x in nest.flatten(arguments, expand_composites=True)]
    layout = [spec_of(x) for x in arguments]

    def call(tensors: list[Tensor]) -> list[Tensor]:
        returned = func(*nest.pack_sequence_as(layout, tensors, expand_composites=True))
        results = _as_list(returned, len(specs)) if specs else []
        return [x for pair in zip(results, specs, strict=True) for x in _components(*pair)]

    out = tuple(spec.dtype for spec in flat_specs)
    callback = _Callback(call, remembers=bool(_inexact(inputs)) and not dtypes.INEXACT.isdisjoint(out))
    outputs = eager_py_func.results(inputs, token=callback, Tout=out, name=name)
    results = nest.pack_sequence_as(specs, outputs, expand_composites=True)
    return results if is_list else results[0]


def _components(result: Any, spec: Any) -> list[Tensor]:
    if not isinstance(spec, TensorSpec):
        if not spec.is_compatible_with(result):
            raise OperandError(f"`Tout` says {spec}, but the function returned {result!r}")
        return nest.flatten(result, expand_composites=True)
    return [convert(result, spec.dtype)]


def numpy_function(
    func: Callable[..., Any] | None = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: Any = None
) -> Any:
    """`func(*inp)` on NumPy arrays, whenever the graph runs. No gradient flows through it.

    `Tout` is the result's dtype, or a list of them. With no `func`, this makes a decorator. The function always runs,
    and in order, whatever `stateful` says.
    """
    if func is None or inp is None:
        return _decorator(numpy_function, func, Tout, name=name)
    if executing_eagerly():  # TensorFlow just calls it, with no heed to `Tout`
        results = [x if x is None else convert(x) for x in nest.flatten(func(*map(np.array, inp)))]
        return results[0] if len(results) == 1 else results
    inputs = [convert(x) for x in inp]
    is_list = isinstance(Tout, list | tuple)
    out = tuple(map(dtypes.as_dtype, Tout if is_list else [Tout]))
    outputs = py_func.results(inputs, token=functools.partial(func), Tout=out, name=name)
    return list(outputs) if is_list else outputs[0]


def _decorator(caller: Callable[..., Any], func: Callable[..., Any] | None, Tout: Any, **options: Any) -> Any:
    if Tout is None:
        raise TypeError(f"tf.{caller.__name__} needs `Tout`, the dtypes of the results")
    if func is not None:
        raise TypeError(f"tf.{caller.__name__} needs `inp`, the list of arguments for `func`")

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @do_not_convert
        @functools.wraps(function)
        def wrapper(*inputs: Any) -> Any:
            return caller(function, inputs, Tout, **options)

        return wrapper  # type: ignore[no-any-return]

    return decorate
