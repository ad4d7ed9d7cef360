"""`tf.GradientTape`."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from typing import Any, Self

from tensorbrook.autodiff.tape import Cotangent, Tape
from tensorbrook.core import nest, shapes
from tensorbrook.core.context import Context, local
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor


class UnconnectedGradients(enum.Enum):
    """What stands for the gradient of a source on which the target does not depend."""

    NONE = "none"
    ZERO = "zero"


class GradientTape:
    """Records the ops run inside `with`, so that `gradient` can differentiate them.

    Trainable variables are watched when they are read, unless `watch_accessed_variables` is false. A tape gives one
    gradient and then frees what it holds, unless it is `persistent`.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watch_accessed_variables = persistent, watch_accessed_variables
        self._tape = Tape(persistent=persistent, watch_variables=watch_accessed_variables)
        self._used = False
        self._context: Context | None = None  # set while recording

    def __enter__(self) -> Self:
        if self._context is not None:
            raise ValueError("This tape is already recording, and cannot be entered again")
        if self._used:
            self.reset()
        self._context = local.context
        self._context.recorders += (self._tape,)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._context is not None:
            self._context.recorders = tuple(other for other in self._context.recorders if other is not self._tape)
            self._context = None

    def watch(self, tensor: Any) -> None:
        """Follow a tensor or variable, or a nest of them."""
        for item in nest.flatten(tensor, expand_composites=True):
            if isinstance(item, Tensor):
                self._tape.watch(item)
            elif hasattr(item, "handle"):
                self._tape.watch_variable(item)
            else:
                raise ValueError(f"A tape can watch only tensors and variables, got {type(item).__name__}")

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the ops inside `with` off this tape."""
        if self._used:
            raise RuntimeError("This tape has been used, so there is no recording to stop")
        if self._context is None:
            raise ValueError("This tape is not recording")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forget everything recorded and watched so far."""
        recording = self._context is not None
        self.__exit__()
        self._tape = Tape(persistent=self._persistent, watch_variables=self._watch_accessed_variables)
        self._used = False
        if recording:
            self.__enter__()

    def watched_variables(self) -> tuple[Any, ...]:
        """The variables that this tape follows, in the order that they were made."""
        return tuple(sorted(self._tape.variables.values(), key=lambda variable: getattr(variable, "_serial", 0)))

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of `target`, weighted by `output_gradients`, in the structure of `sources`."""
        if self._used:
            raise RuntimeError("This tape has already given a gradient. Make it with persistent=True to ask for more.")
        if target is None:
            raise TypeError("`target` must be a tensor or variable, or a nest of them, got None")
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        flat_sources = nest.flatten(sources)
        handles = list(map(_source_tensor, flat_sources))
        with contextlib.nullcontext() if self._context else self:  # reading a variable target must be recorded
            targets = [convert(x) for x in nest.flatten(target)]
        upstream = _upstream(targets, output_gradients)
        if not self._persistent:
            self.__exit__()
            self._used = True
        gradients = self._tape.gradients(targets, upstream, handles)
        if zeros:
            gradients = [
                late.zeros_like(x) if dx is None else dx for x, dx in zip(flat_sources, gradients, strict=True)
            ]
        return nest.pack_sequence_as(sources, gradients)


def _source_tensor(source: Any) -> Tensor:
    tensor = source if isinstance(source, Tensor) else getattr(source, "handle", None)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"A gradient's sources must be tensors or variables, got {type(source).__name__}")
    return tensor


def _upstream(targets: list[Tensor], output_gradients: Any) -> list[Cotangent | None]:
    if output_gradients is None:
        return [None] * len(targets)
    given = nest.flatten(output_gradients)
    if len(given) != len(targets):
        raise ValueError(f"There are {len(targets)} targets, but {len(given)} output_gradients")
    upstream: list[Cotangent | None] = []
    for target, dy in zip(targets, given, strict=True):
        if dy is not None and not isinstance(dy, IndexedSlices):
            dy = convert(dy, hint=target.dtype)
            if dy.dtype is not target.dtype or not shapes.compatible(dy.dims, target.dims):
                raise InvalidArgumentError(None, None, f"A target is {target.type}, but its output gradient {dy.type}")
        upstream.append(dy)
    return upstream
