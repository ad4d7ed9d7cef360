"""How the arguments of convolution and pooling become those of an op. A sequence is treated as an image of one row."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core.shapes import Shape
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import shaping
from tensorbrook.ops.statics import Size
from tensorbrook.ops.windows import FORMATS

_SEQUENCE_FORMATS = {"NWC": "NHWC", "NCW": "NCHW"}


class Space(NamedTuple):
    """Where a caller's spatial axes are. `data_format` is the op's."""

    rank: int
    data_format: str

    @staticmethod
    def of(rank: int, data_format: str | None) -> Space:
        """From the number of spatial axes, and the format that the caller gave."""
        if not 1 <= rank <= 3:
            raise ValueError(f"Convolution and pooling need 1, 2 or 3 spatial axes, got {rank}")
        given = data_format or FORMATS[max(rank, 2)][0]
        return Space(rank, _SEQUENCE_FORMATS.get(given, given) if rank == 1 else given)

    @staticmethod
    def around(x: Tensor, data_format: str | None) -> Space:
        """From an input or a filter, which has two axes besides the spatial ones."""
        if x.dims is None and data_format is None:
            raise ValueError("The number of spatial axes is not known. Give `data_format`, or use tf.ensure_shape.")
        return Space.of((len(data_format or "") if x.dims is None else len(x.dims)) - 2, data_format)

    @property
    def op_rank(self) -> int:
        """The number of spatial axes that the op has."""
        return max(self.rank, 2)

    @property
    def channels_first(self) -> bool:
        """Whether the channels come before the spatial axes."""
        return self.data_format.startswith("NC")

    @property
    def row_axis(self) -> int:
        """The axis that a sequence gains, counted from the end."""
        return -2 if self.channels_first else -3

    def with_row(self, items: Sequence[Any], item: Any) -> tuple[Any, ...]:
        """An item for each axis of the op's input, from one for each of the caller's."""
        at = self.row_axis + 1
        return tuple(items) if self.rank > 1 else (*items[:at], item, *items[at:])

    def per_axis(self, value: Any, what: str) -> Shape:
        """A size for each of the op's axes, from one for every spatial axis, one for each, or one for each axis."""
        sizes = (1,) if value is None else tuple(map(operator.index, value if np.ndim(value) else [value]))
        if len(sizes) in (1, self.rank):
            spatial = sizes * (self.rank // len(sizes))
            sizes = (1, 1, *spatial) if self.channels_first else (1, *spatial, 1)
        elif len(sizes) != self.rank + 2:
            raise ValueError(f"`{what}` must have length 1, {self.rank} or {self.rank + 2}, got {list(sizes)}")
        return self.with_row(sizes, 1)

    def attrs(self, strides: Any, padding: Any, **sizes: Any) -> dict[str, Any]:
        """The op's attributes. `sizes` are the others that have an item for each axis."""
        attrs: dict[str, Any] = {"strides": self.per_axis(strides, "strides"), "padding": padding}
        attrs.update({key: self.per_axis(value, key) for key, value in sizes.items()}, data_format=self.data_format)
        if isinstance(padding, list | tuple):
            if self.rank == 3:
                raise ValueError(f"With three spatial axes, `padding` must be SAME or VALID, got {padding}")
            if len(padding) != self.rank + 2 or any(np.shape(pair) != (2,) for pair in padding):
                raise ValueError(f"`padding` must be SAME, VALID or {self.rank + 2} pairs of integers, got {padding}")
            widths = tuple(operator.index(width) for pair in self.with_row(padding, (0, 0)) for width in pair)
            attrs.update(padding="EXPLICIT", explicit_paddings=widths)
        return attrs

    def apply(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply a function of a batch of images."""
        if self.rank > 1:
            return function(x)
        return shaping.squeeze(function(shaping.expand_dims(x, self.row_axis)), squeeze_dims=(self.row_axis,))

    def as_filter(self, filters: Tensor) -> Tensor:
        """The op's filter, from the caller's."""
        return filters if self.rank > 1 else shaping.expand_dims(filters, 0)


def sizes_of(x: Tensor, rank: int) -> list[Size]:
    """The length of each axis. `rank` is how many there are, if `x` does not know."""
    dims = (None,) * rank if x.dims is None else x.dims
    return [shaping.shape(x)[axis] if dim is None else dim for axis, dim in enumerate(dims)]
