"""`tf.compat.v1.image`."""

from typing import TYPE_CHECKING

from tensorbrook.graphs.legacy_image import ResizeMethod as ResizeMethod
from tensorbrook.graphs.legacy_image import crop_and_resize as crop_and_resize
from tensorbrook.graphs.legacy_image import draw_bounding_boxes as draw_bounding_boxes
from tensorbrook.graphs.legacy_image import extract_glimpse as extract_glimpse
from tensorbrook.graphs.legacy_image import extract_image_patches as extract_image_patches
from tensorbrook.graphs.legacy_image import resize_area as resize_area
from tensorbrook.graphs.legacy_image import resize_bicubic as resize_bicubic
from tensorbrook.graphs.legacy_image import resize_bilinear as resize_bilinear
from tensorbrook.graphs.legacy_image import resize_image_with_pad as resize_image_with_pad
from tensorbrook.graphs.legacy_image import resize_images as resize_images
from tensorbrook.graphs.legacy_image import resize_nearest_neighbor as resize_nearest_neighbor
from tensorbrook.graphs.legacy_image import sample_distorted_bounding_box as sample_distorted_bounding_box
from tensorbrook.lib.image import geometry as _geometry

if TYPE_CHECKING:
    from tensorbrook.api.image import *  # type: ignore[assignment]  # noqa: F403

resize = resize_images  # type: ignore[assignment]
resize_image_with_crop_or_pad, transpose_image = _geometry.resize_with_crop_or_pad, _geometry.transpose
