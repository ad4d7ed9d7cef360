"""Subscripts that hold arrays, which mean what they do in NumPy. TensorFlow refuses them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.late import late
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops.batching import sizes_of
from tensorbrook.ops.casts import cast
from tensorbrook.ops.gathering import gather, gather_nd, where
from tensorbrook.ops.joining import pack, unpack
from tensorbrook.ops.shaping import broadcast_to, ensure_shape, transpose
from tensorbrook.ops.statics import as_indices

_ALL = slice(None)


def is_array(item: Any) -> bool:
    """Whether an item of a subscript is an array of indices or a mask. Lists alone are refused, as in TensorFlow."""
    if isinstance(item, np.ndarray):
        return item.ndim > 0
    return is_tensor_like(item) and bool(convert(item).dims)


def pick(tensor: Tensor, key: Sequence[Any], sliced: Callable[[Tensor, Any], Tensor]) -> Tensor:
    """`tensor[key]`, where `sliced` applies a subscript that has no arrays."""
    items = [item if item is None or item is ... or isinstance(item, slice) else _index(item) for item in key]
    if tensor.dims is None:
        raise ValueError("Indexing with arrays needs a tensor of known rank. Use tf.ensure_shape.")
    spare = len(tensor.dims) - sum(map(_axes_taken, items))
    if spare < 0 or sum(item is ... for item in items) > 1:
        raise IndexError(f"A subscript has too many items for shape {tensor.shape}, or more than one `...`")
    basic: list[Any] = []
    arrays: dict[int, Tensor] = {}  # by the axis of the sliced tensor
    for item in items:
        if isinstance(item, Tensor):
            arrays[len(basic)] = item
            basic += [_ALL] * _axes_taken(item)
        else:
            basic += [_ALL] * spare if item is ... else [item]
    if any(item != _ALL for item in basic):
        tensor = sliced(tensor, tuple(basic))
    places = [at for at, item in enumerate(items) if isinstance(item, Tensor)]
    return _gathered(tensor, _coordinates(tensor, arrays), stays=places[-1] - places[0] < len(places))


def _index(item: Any) -> Tensor:
    index = as_indices(list(item) if isinstance(item, range) else item)
    if not (index.dtype.is_integer or (index.dtype.is_bool and index.dims)):
        raise TypeError(f"An index must be integers, or a mask of rank 1 or more; got {index.type}")
    if index.dims is None:
        raise ValueError("Indexing with arrays needs indices of known rank. Use tf.ensure_shape.")
    return index


def _axes_taken(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype.is_bool:
        return len(item.dims or ())
    return 0 if item is None or item is ... else 1


def _coordinates(tensor: Tensor, arrays: dict[int, Tensor]) -> dict[int, Tensor]:
    """For each axis that is indexed, int64 positions from its start."""
    found: dict[int, Tensor] = {}
    for axis, index in arrays.items():
        if index.dtype.is_bool:
            rank = _axes_taken(index)
            covered = (tensor.dims or ())[axis : axis + rank]
            if not shapes.compatible(index.dims, covered):
                raise IndexError(f"A mask of shape {index.shape} does not fit axes of shape {shapes.show(covered)}")
            found.update(enumerate(unpack.results(where(ensure_shape(index, shape=covered)), num=rank, axis=1), axis))
        else:
            wide, length = (cast(x, DstT=dtypes.int64) for x in (index, sizes_of(tensor)[axis]))
            found[axis] = late.select((wide < 0) & (wide >= -length), wide + length, wide)
    return found


def _gathered(tensor: Tensor, coordinates: dict[int, Tensor], stays: bool) -> Tensor:
    """The indices' axes take the place of those that they index if `stays`, and otherwise come first."""
    first, *others = coordinates
    if not others:
        return gather(tensor, coordinates[first], first)
    indices = list(coordinates.values())
    shape = functools.reduce(late.broadcast_args, (late.shape(x) for x in indices))
    rest = [axis for axis in range(len(tensor.dims or ())) if axis not in coordinates]
    stacked = pack([broadcast_to(x, shape) for x in indices], axis=-1)
    picked = gather_nd(transpose(tensor, (*coordinates, *rest)), stacked)
    if not (stays and first):
        return picked
    rank = max(len(x.dims or ()) for x in indices)
    return transpose(picked, (*range(rank, rank + first), *range(rank), *range(rank + first, rank + len(rest))))
