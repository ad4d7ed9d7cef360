"""Checking images and their sizes. A size is a Python integer where it is known, so that shapes stay static."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.shapes import show
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.debugging import Assert
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops.comparison import maximum


def require(condition: Any, message: str) -> None:
    """Raise `ValueError` now or, if `condition` is a tensor, `InvalidArgumentError` when it is computed."""
    if isinstance(condition, Tensor):
        Assert(condition, [message])
    elif not condition:
        raise ValueError(message)


def larger(a: Any, b: Any) -> Any:
    """The maximum of two sizes."""
    return maximum(a, b) if is_tensor_like(a) or is_tensor_like(b) else max(a, b)


def as_float(value: Any) -> Tensor:
    """A number or tensor as float32."""
    result: Tensor = cast(value, dtypes.float32)
    return result


def size_along(x: Tensor, axis: int) -> Any:
    """The length of an axis."""
    known = None if x.dims is None else x.dims[axis]
    return arrays.shape(x)[axis] if known is None else known


def sides(image: Tensor) -> tuple[Any, Any]:
    """The height and width."""
    return size_along(image, -3), size_along(image, -2)


def as_images(value: Any) -> Tensor:
    """A tensor whose last three axes are an image."""
    image = convert(value)
    if image.dims is not None and (len(image.dims) < 3 or 0 in image.dims[-3:]):
        raise ValueError(f"An image must have a height, width and channels, none of them 0; got {show(image.dims)}")
    return image


def image_or_batch(value: Any) -> Tensor:
    """A tensor of rank 3 or 4, if its rank is known."""
    image = as_images(value)
    if image.ndim not in (None, 3, 4):
        raise ValueError(f"Wanted an image or a batch of them, with 3 or 4 dimensions; got shape {show(image.dims)}")
    return image


def as_batch(function: Callable[[Tensor], Tensor], value: Any) -> Tensor:
    """Apply a function of a batch to a batch or an image. As in TensorFlow, an unknown rank is taken to be 3."""
    image = image_or_batch(value)
    if image.ndim == 4:
        return function(image)
    return arrays.squeeze(function(with_rank(arrays.expand_dims(image, 0), 4, "an image in a batch")), 0)


def with_shape(value: Any, dims: tuple[int | None, ...], what: str, dtype: dtypes.DType | None = None) -> Tensor:
    """A tensor that is known, or else checked when it is computed, to have this shape."""
    tensor = convert(value, dtype)
    if not shapes.compatible(tensor.dims, dims):
        raise refusal_like_an_op(f"{what} must have shape {show(dims)}, got {show(tensor.dims)}")
    return tensor if shapes.merge(tensor.dims, dims) == tensor.dims else arrays.ensure_shape(tensor, dims)


def with_rank(value: Any, rank: int, what: str) -> Tensor:
    """As `with_shape`, for any shape of this rank."""
    return with_shape(value, (None,) * rank, what)
