"""TensorFlow's image ops that are plain functions of ours, in the form that `composed` describes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.image import adjustments, boxes, colors, patches, warping


def _crop_and_resize(*operands: Tensor, method: str, extrapolation_value: float) -> Tensor:
    image, corners, indices, size = operands
    return warping.crop_and_resize(image, corners, indices, size, method, extrapolation_value)


def _image_patches(images: Tensor, *, ksizes: Shape, strides: Shape, rates: Shape, padding: str) -> Tensor:
    return patches.extract_patches(images, ksizes, strides, rates, padding)


def _volume_patches(input: Tensor, *, ksizes: Shape, strides: Shape, padding: str) -> Tensor:
    return patches.extract_volume_patches(input, ksizes, strides, padding)


def _suppress_v1(corners: Tensor, scores: Tensor, max_output_size: Tensor, *, iou_threshold: float) -> Tensor:
    return boxes.non_max_suppression(corners, scores, max_output_size, iou_threshold)


def _suppress_v4(*operands: Tensor, pad_to_max_output_size: bool) -> list[Tensor]:
    indices, _, count = boxes.suppress(*operands, pad_to_max_output_size=pad_to_max_output_size)
    return [indices, count]


COMPOSED_IMAGES: dict[str, Callable[..., Any]] = {
    "AdjustContrastv2": adjustments.adjust_contrast,
    "AdjustHue": adjustments.adjust_hue,
    "AdjustSaturation": adjustments.adjust_saturation,
    "CropAndResize": _crop_and_resize,
    "DrawBoundingBoxes": lambda images, corners: boxes.draw_bounding_boxes(images, corners, None),
    "ExtractGlimpse": functools.partial(warping.glimpse, is_legacy=True),
    "ExtractGlimpseV2": warping.glimpse,
    "ExtractImagePatches": _image_patches,
    "ExtractVolumePatches": _volume_patches,
    "HSVToRGB": colors.hsv_to_rgb,
    "ImageProjectiveTransformV2": warping.projective_transform,
    "ImageProjectiveTransformV3": warping.projective_transform,
    "NonMaxSuppression": _suppress_v1,
    "NonMaxSuppressionV2": boxes.non_max_suppression,
    "NonMaxSuppressionV3": boxes.non_max_suppression,
    "NonMaxSuppressionV4": _suppress_v4,
    "RGBToHSV": colors.rgb_to_hsv,
}
