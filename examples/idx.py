"""Reads labelled images from a folder of IDX files, the format of MNIST and Fashion-MNIST."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
GZIP_MAGIC = b"\x1f\x8b"


class IdxError(Exception):
    """A file is missing or damaged. The message names it."""


def read_array(path):
    """Return the array in an IDX file, plain or gzipped."""
    try:
        data = path.read_bytes()
        if data.startswith(GZIP_MAGIC):  # Browsers often unpack a download and keep its name.
            data = gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise IdxError(f"{path} can't be read: {error}") from None
    if len(data) < 4 or data[:2] != b"\0\0" or data[2] not in ELEMENT_TYPES:
        raise IdxError(f"{path} is not an IDX file: it starts with {data[:4]!r}")
    dtype, rank = np.dtype(ELEMENT_TYPES[data[2]]), data[3]
    start = 4 + 4 * rank
    if len(data) < start:
        raise IdxError(f"{path} is damaged: it ends inside its header")
    shape = struct.unpack_from(f">{rank}I", data, 4)
    wanted, found = math.prod(shape) * dtype.itemsize, len(data) - start
    if wanted != found:
        raise IdxError(f"{path} is damaged: the shape {shape} takes {wanted} bytes, but it holds {found}")
    if not wanted:
        raise IdxError(f"{path} is empty: its shape is {shape}")
    return np.frombuffer(data, dtype, offset=start).reshape(shape)


def find_file(folder, splits, kind):
    """Return the one file named like `train-images-idx3-ubyte`. A plain file is preferred to its gzipped twin."""
    pattern = re.compile(rf"(\w.*[-_])?({'|'.join(splits)})[-_]{kind}[-_.]idx\d[-_]\w+(\.gz)?", re.IGNORECASE)
    names = {path.name for path in folder.iterdir() if pattern.fullmatch(path.name) and path.is_file()}
    names = sorted(names - {f"{name}.gz" for name in names})
    if not names:
        example = f"{splits[0]}-{kind}-idx{3 if kind == 'images' else 1}-ubyte"
        raise IdxError(f"{folder} has no file named like {example} or {example}.gz")
    if len(names) > 1:
        raise IdxError(f"{folder} has several files of {splits[0]} {kind}; keep one of {', '.join(names)}")
    return folder / names[0]


def read_split(folder, *splits):
    """Return the images and labels of the split that goes by one of the given names."""
    image_path, label_path = find_file(folder, splits, "images"), find_file(folder, splits, "labels")
    images, labels = read_array(image_path), read_array(label_path)
    if images.ndim != 3:
        raise IdxError(f"{image_path} should have the shape (images, rows, columns), but has {images.shape}")
    if not np.isfinite(images).all():
        raise IdxError(f"{image_path} holds pixels that are infinite or not a number")
    if labels.ndim != 1 or labels.dtype.kind == "f":
        raise IdxError(f"{label_path} should hold a list of integers, but holds {labels.dtype.name} {labels.shape}")
    if len(images) != len(labels):
        raise IdxError(f"{image_path} has {len(images)} images, but {label_path} has {len(labels)} labels")
    return images, labels


def read_folder(folder):
    """Return `(images, labels)` for training, and the same for testing."""
    folder = Path(folder)
    if not folder.is_dir():
        raise IdxError(f"{folder} is not a folder")
    train, test = read_split(folder, "train"), read_split(folder, "t10k", "test")
    sizes = train[0].shape[1:], test[0].shape[1:]
    if sizes[0] != sizes[1]:
        raise IdxError(f"{folder}: the training images have the size {sizes[0]}, but the test images {sizes[1]}")
    return train, test
