"""`tf.autodiff.ForwardAccumulator`."""

from __future__ import annotations

from typing import Any, Self

from tensorbrook.autodiff.sources import UnconnectedGradients, source_tensor, wants_zeros
from tensorbrook.autodiff.tangents import Tangents
from tensorbrook.autodiff.tape import MissingGradient
from tensorbrook.core import nest, shapes
from tensorbrook.core.context import Context, local
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.families import shape_of


class ForwardAccumulator:
    """Carries `tangents` of `primals` through the ops run inside `with`, giving Jacobian-vector products.

    It keeps a tangent only while its tensor lives, so memory does not grow with the length of the computation. Tapes
    and accumulators that were entered earlier can differentiate its results.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._tangents = Tangents()
        self._context: Context | None = None  # set while recording
        nest.assert_same_structure(primals, tangents)
        for primal, tangent in zip(nest.flatten(primals), nest.flatten(tangents), strict=True):
            source = source_tensor(primal)
            if self._tangents.follows(source):
                raise ValueError("A primal is given twice. Give it once, with the sum of its tangents.")
            self._tangents.give(source, _fitted(convert(tangent, primal.dtype), primal))

    def __enter__(self) -> Self:
        if self._context is not None:
            raise ValueError("This accumulator is already recording, and cannot be entered again")
        self._context = local.context
        self._context.recorders += (self._tangents,)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._context is not None:
            self._context.recorders = tuple(other for other in self._context.recorders if other is not self._tangents)
            self._context = None

    def jvp(self, primals: Any, unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE) -> Any:
        """The tangent of each of `primals`, which are tensors that were computed inside `with`."""
        zeros = wants_zeros(unconnected_gradients)

        def tangent_of(primal: Any) -> Any:
            if isinstance(primal, IndexedSlices):
                values = tangent_of(primal.values)
                return None if values is None else IndexedSlices(values, primal.indices, primal.dense_shape)
            tangent = self._tangents.of(source_tensor(primal))
            if isinstance(tangent, MissingGradient):
                raise MissingGradient(*tangent.args)
            return late.zeros_like(primal) if tangent is None and zeros else tangent

        return nest.map_structure(tangent_of, primals)


def _fitted(tangent: Tensor, primal: Any) -> Tensor:
    if tangent.dims == () and primal.shape.rank != 0:
        return late.broadcast_to(tangent, shape_of(convert(primal)))
    if not shapes.compatible(tangent.dims, primal.shape.as_dims):
        raise ValueError(f"A primal has shape {primal.shape}, but its tangent has shape {tangent.shape}")
    return tangent
