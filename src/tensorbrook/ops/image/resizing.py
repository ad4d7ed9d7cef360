"""Ops that resize NHWC images. Each resamples one axis and then the other, and its gradient is the adjoint of that.

A kernel here works on primitive values too, so it is its own lowering. The axes go in TensorFlow's order, which keeps
the rounding the same: scripts often truncate the result to uint8.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.late import late
from tensorbrook.core.op import AnyArray, Array, Op, Static, op
from tensorbrook.core.shapes import Dims, Partial, Shape, TensorType, show
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import Lanes, batch_by_rows, by_rows
from tensorbrook.ops.image import taps
from tensorbrook.ops.image.resampling import (
    ACROSS,
    DOWN,
    as_dtype,
    interpolated,
    known_array,
    picked,
    weighted,
    without_unread_rows,
)
from tensorbrook.ops.image.taps import Axis, Taps
from tensorbrook.ops.windows import gradient_with_attrs


def _taps(method: Callable[[Axis], Taps], shape: Shape, size: Shape, *placement: bool) -> list[Taps]:
    return [method(Axis(length, new, *placement)) for length, new in zip(shape[1:3], size, strict=True)]


def _adjoint(grads: Any, down: Taps, across: Taps, size: Shape, dtype: DType) -> Any:
    summed_in = dtypes.float32 if dtype in dtypes.HALVES else dtype
    rows = weighted(grads, down.transposed(size[0]), DOWN, summed_in)
    return as_dtype(weighted(rows, across.transposed(size[1]), ACROSS, summed_in), dtype)


def _gradient(method: Callable[[Axis], Taps], grads: Any, image: Any, *placement: bool) -> Any:
    down, across = _taps(method, image.shape, grads.shape[1:3], *placement)
    return _adjoint(grads, down, across, image.shape[1:3], dtypes.as_dtype(image.dtype))


@op("ResizeNearestNeighbor", dtypes.REALS)
def resize_nearest_neighbor(
    images: Array, size: Static, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Each pixel is a copy of the nearest one."""
    down, across = _taps(taps.nearest, images.shape, size, align_corners, half_pixel_centers)
    if size[0] > images.shape[DOWN]:  # whole rows are the cheaper to copy
        return picked(picked(images, across.indices[0], ACROSS), down.indices[0], DOWN)
    return picked(picked(images, down.indices[0], DOWN), across.indices[0], ACROSS)


@op("ResizeNearestNeighborGrad", dtypes.REALS)
def resize_nearest_neighbor_grad(
    grads: Array, size: Static, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    """Each pixel of an image of `size` is the sum of those that were copied from it."""
    down, across = _taps(taps.nearest, (0, *size), grads.shape[1:3], align_corners, half_pixel_centers)
    return _adjoint(grads, down, across, size, dtypes.as_dtype(grads.dtype))


@op("ResizeBilinear", dtypes.REALS)
def resize_bilinear(
    images: Array, size: Static, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Each pixel is interpolated between the four around it."""
    down, across = _taps(taps.linear, images.shape, size, align_corners, half_pixel_centers)
    rows, down = without_unread_rows(images, down)
    return interpolated(interpolated(rows, across, ACROSS), down, DOWN)


@op("ResizeBilinearGrad", dtypes.FLOATS)
def resize_bilinear_grad(
    grads: AnyArray, original_image: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    """The adjoint of ResizeBilinear, in the shape and dtype of `original_image`."""
    return _gradient(taps.linear, grads, original_image, align_corners, half_pixel_centers)


@op("ResizeBicubic", dtypes.REALS)
def resize_bicubic(
    images: Array, size: Static, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Each pixel is interpolated between the sixteen around it."""
    down, across = _taps(taps.cubic, images.shape, size, align_corners, half_pixel_centers)
    return weighted(weighted(images, down, DOWN), across, ACROSS)


@op("ResizeBicubicGrad", dtypes.FLOATS)
def resize_bicubic_grad(
    grads: AnyArray, original_image: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    """The adjoint of ResizeBicubic, in the shape and dtype of `original_image`."""
    return _gradient(taps.cubic, grads, original_image, align_corners, half_pixel_centers)


def _per_area(shape: Shape, size: Shape, align_corners: bool) -> float:
    down, across = (Axis(length, new, align_corners).step for length, new in zip(shape[1:3], size, strict=True))
    return float(1 / (down * across))


@op("ResizeArea", dtypes.REALS)
def resize_area(images: Array, size: Static, *, align_corners: bool = False) -> Array:
    """Each pixel is the mean of the area that it covers."""
    down, across = _taps(taps.area, images.shape, size, align_corners)
    return weighted(weighted(images, across, ACROSS), down, DOWN) * _per_area(images.shape, size, align_corners)


@op("ResizeAreaGrad", dtypes.FLOATS)
def resize_area_grad(grads: AnyArray, original_image: Array, *, align_corners: bool = False) -> Any:
    """The adjoint of ResizeArea, in the shape and dtype of `original_image`. TensorFlow has none."""
    share = _per_area(original_image.shape, grads.shape[1:3], align_corners)
    return _gradient(taps.area, grads * share, original_image, align_corners)


def _filters(shape: Shape, size: Shape, scale: Any, translation: Any, filter: str, antialias: bool) -> list[Taps]:
    """The taps down and across; or none, if they are not known while compiling."""
    scale, translation = known_array(scale), known_array(translation)
    if scale is None or translation is None:
        return []
    if not ((scale > 0).all() and np.isfinite([scale, translation]).all()):
        raise OperandError(f"scale must be positive and translation finite, got {scale} and {translation}")
    axes = map(Axis, shape[1:3], size)
    return [taps.filtered(*each, filter, antialias) for each in zip(axes, scale, translation, strict=True)]


@op("ScaleAndTranslate", dtypes.REALS)
def scale_and_translate(
    images: Array,
    size: Static,
    scale: AnyArray,
    translation: AnyArray,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Any:
    """The images, stretched by `scale` and moved by `translation`, sampled through a filter."""
    found = _filters(images.shape, size, scale, translation, kernel_type, antialias)
    return weighted(weighted(images, found[0], DOWN), found[1], ACROSS) if found else NotImplemented


@op("ScaleAndTranslateGrad", dtypes.FLOATS)
def scale_and_translate_grad(
    grads: AnyArray,
    original_image: Array,
    scale: AnyArray,
    translation: AnyArray,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Any:
    """The adjoint of ScaleAndTranslate, in the shape and dtype of `original_image`."""
    shape, dtype = original_image.shape, dtypes.as_dtype(original_image.dtype)
    found = _filters(shape, grads.shape[1:3], scale, translation, kernel_type, antialias)
    return _adjoint(grads, found[0], found[1], shape[1:3], dtype) if found else NotImplemented


def _resized(dims: Dims, size: Partial, *placement: TensorType, **attrs: Any) -> Dims:
    batch, height, width, channels = shapes.with_rank(dims, 4, "images")
    new = (None, None) if size is None else shapes.as_vector(size, "size") or ()
    if len(new) != 2 or any(dim is not None and dim <= 0 for dim in new):
        raise OperandError(f"size must be a positive height and width, got {show(new)}")
    if 0 in (height, width, channels):
        raise OperandError(f"images must have pixels and channels, got shape {show(dims)}")
    if attrs.get("align_corners") and attrs.get("half_pixel_centers"):
        raise OperandError("align_corners and half_pixel_centers cannot both be true")
    if attrs.get("kernel_type", "box") not in taps.FILTERS:
        raise OperandError(f"kernel_type must be one of {', '.join(taps.FILTERS)}; got {attrs['kernel_type']!r}")
    for pair in placement:
        shapes.merge(pair.dims, (2,), "the shapes of scale, translation and size")
        if pair.dtype is not dtypes.float32:
            raise DTypeError(f"scale and translation must be float32, got {pair.dtype.name}")
    return (batch, *new, channels)


def _copied_shape(images: TensorType, size: Partial, **attrs: Any) -> TensorType:
    return TensorType(images.dtype, _resized(images.dims, size, **attrs))


def _blended_shape(images: TensorType, size: Partial, *placement: TensorType, **attrs: Any) -> TensorType:
    return TensorType(dtypes.float32, _resized(images.dims, size, *placement, **attrs))


def _adjoint_shape(grads: TensorType, original_image: TensorType, *placement: TensorType, **attrs: Any) -> TensorType:
    if grads.dtype is not dtypes.float32:
        raise DTypeError(f"grads must be float32, got {grads.dtype.name}")
    dims = shapes.with_rank(original_image.dims, 4, "original_image")
    found = _resized(grads.dims, dims[1:3], *placement, **attrs)
    return TensorType(original_image.dtype, shapes.merge(found, dims, "the batches and channels of the operands"))


for _op, _source in ((resize_nearest_neighbor, "images"), (resize_nearest_neighbor_grad, "grads")):
    _op.shape_rule(_copied_shape)
    _op.lowering(_op.kernel)
    _op.linear_in(_source)
    batch_by_rows(_op)


@gradient_with_attrs(resize_nearest_neighbor, "images")
def resize_nearest_neighbor_gradient(dy: Tensor, images_shape: Any, **attrs: Any) -> Tensor:
    return resize_nearest_neighbor_grad(dy, images_shape[1:3], **attrs)


@gradient_with_attrs(resize_nearest_neighbor_grad, "grads")
def resize_nearest_neighbor_grad_gradient(dy: Tensor, grads_shape: Any, **attrs: Any) -> Tensor:
    return resize_nearest_neighbor(dy, grads_shape[1:3], **attrs)


def _define_blending(resize: Op, adjoint: Op) -> None:
    """The rules of an op whose result is float32, and of its adjoint."""
    resize.shape_rule(_blended_shape)
    adjoint.shape_rule(_adjoint_shape)
    adjoint.no_gradient(*list(adjoint.signature.positions)[1:])
    for each, source in ((resize, "images"), (adjoint, "grads")):
        each.lowering(each.kernel)
        each.linear_in(source)
        batch_by_rows(each)

    @gradient_with_attrs(resize, "images")
    def resize_gradient(dy: Tensor, images: Tensor, **attrs: Any) -> Tensor:
        return adjoint(dy, images, **attrs)

    @gradient_with_attrs(adjoint, "grads")
    def adjoint_gradient(dy: Tensor, grads_shape: Any, **attrs: Any) -> Tensor:
        return resize(dy, grads_shape[1:3], **attrs)


_define_blending(resize_bilinear, resize_bilinear_grad)
_define_blending(resize_bicubic, resize_bicubic_grad)
_define_blending(resize_area, resize_area_grad)
_define_blending(scale_and_translate, scale_and_translate_grad)

# These two have more operands to hand on, which are not images.
scale_and_translate.no_gradient("scale", "translation")


@gradient_with_attrs(scale_and_translate, "images")
def scale_and_translate_gradient(dy: Tensor, images: Tensor, scale: Tensor, translation: Tensor, **attrs: Any) -> Any:
    wide = images if images.dtype is dtypes.float32 else late.cast(images, DstT=dtypes.float32)  # as TensorFlow needs
    gradient = scale_and_translate_grad(dy, wide, scale, translation, **attrs)
    return gradient if wide is images else late.cast(gradient, DstT=images.dtype)


@gradient_with_attrs(scale_and_translate_grad, "grads")
def scale_and_translate_grad_gradient(
    dy: Tensor, grads_shape: Any, scale: Tensor, translation: Tensor, **attrs: Any
) -> Tensor:
    return scale_and_translate(dy, grads_shape[1:3], scale, translation, **attrs)


@scale_and_translate.batching
def batch_scale_and_translate(images: Lanes, size: Static, scale: Lanes, translation: Lanes, **attrs: Any) -> Any:
    if scale.mapped or translation.mapped:
        return NotImplemented
    return by_rows(scale_and_translate, images, size, scale.tensor, translation.tensor, **attrs)


@scale_and_translate_grad.batching
def batch_scale_and_translate_grad(grads: Lanes, image: Lanes, scale: Lanes, translation: Lanes, **attrs: Any) -> Any:
    if scale.mapped or translation.mapped:
        return NotImplemented
    return by_rows(scale_and_translate_grad, grads, image, scale.tensor, translation.tensor, **attrs)
