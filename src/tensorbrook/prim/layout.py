"""Layouts: strided maps from an element's position, counted in row-major order, to an offset."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tensorbrook.core.shapes import Shape


class Layout(NamedTuple):
    """The element at `index` of `shape` is at `offset + sum(index * strides)`. Strides count elements."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def dense(shape: Sequence[int]) -> Layout:
        """Row-major order."""
        return Layout(tuple(shape), tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @staticmethod
    def of(axes: Iterable[tuple[int, int]], offset: int = 0) -> Layout:
        """From the size and stride of each axis."""
        axes = list(axes)
        return Layout(tuple(size for size, _ in axes), tuple(stride for _, stride in axes), offset)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """The size and stride of each axis."""
        return list(zip(self.shape, self.strides, strict=True))

    @property
    def size(self) -> int:
        """The number of positions."""
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether every position is its own offset."""
        return self.offset == 0 and self.coalesced().strides in ((), (1,))

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest and highest offsets."""
        spans = [(size - 1) * stride for size, stride in self.axes]
        return self.offset + sum(min(span, 0) for span in spans), self.offset + sum(max(span, 0) for span in spans)

    @property
    def cuts(self) -> set[int]:
        """The numbers of positions after which a stride changes."""
        return set(Layout.dense(self.coalesced().shape).strides)

    def coalesced(self) -> Layout:
        """The same map on the fewest axes."""
        axes: list[tuple[int, int]] = []
        for size, stride in self.axes:
            if axes and axes[-1][1] == size * stride:
                axes[-1] = (axes[-1][0] * size, stride)
            elif size != 1:
                axes.append((size, stride))
        return Layout.of(axes, self.offset)

    def permuted(self, perm: Sequence[int]) -> Layout:
        """With its axes in another order."""
        return Layout.of(((self.shape[axis], self.strides[axis]) for axis in perm), self.offset)

    def sliced(self, ranges: Sequence[range]) -> Layout:
        """With one range of indices kept along each axis."""
        pairs = list(zip(ranges, self.strides, strict=True))
        offset = self.offset + sum(kept.start * stride for kept, stride in pairs)
        return Layout.of(((len(kept), kept.step * stride) for kept, stride in pairs), offset)

    def split(self, inner: int) -> tuple[Layout, Layout] | None:
        """The layouts of `position // inner` and `position % inner`, if the offset is the sum of the two."""
        outer = self.coalesced().axes
        inside: list[tuple[int, int]] = []
        while inner > 1:
            size, stride = outer.pop()
            if inner % size and size % inner:
                return None
            if size > inner:
                outer.append((size // inner, stride * inner))
                size = inner
            inside.insert(0, (size, stride))
            inner //= size
        return Layout.of(outer, self.offset), Layout.of(inside)

    def refitted(self, shape: Sequence[int]) -> Layout | None:
        """The same map on the axes of `shape`, if one stride for each can express it."""
        rest = self
        strides: list[int] = []
        for size in reversed(shape):
            parts = rest.split(size)
            if parts is None or len(parts[1].shape) > 1:
                return None
            rest = parts[0]
            strides.insert(0, parts[1].strides[0] if size > 1 else 0)
        return Layout(tuple(shape), tuple(strides), self.offset)

    def after(self, positions: Layout) -> Layout | None:
        """The layout of `self(positions(i))`, if it is strided. It may have more axes than `positions`."""
        inner = self.coalesced()
        places = Layout.dense(inner.shape).strides
        start = [positions.offset // place % size for place, size in zip(places, inner.shape, strict=True)]
        low, high = list(start), list(start)
        axes: list[tuple[int, int]] = []
        for size, stride in reversed(positions.axes):
            if size == 1 or stride == 0:
                axes.append((size, 0))
                continue
            while size > 1:  # Each turn takes the part of this axis that moves a single axis of `inner`.
                axis = next(axis for axis, place in enumerate(places) if place <= abs(stride))
                step, remainder = divmod(stride, places[axis])
                count = min(size, -(-inner.shape[axis] // abs(step)))
                if remainder or size % count or count == 1:
                    return None
                (high if step > 0 else low)[axis] += (count - 1) * step
                axes.append((count, step * inner.strides[axis]))
                size, stride = size // count, stride * count
        if any(first < 0 or last >= size for first, last, size in zip(low, high, inner.shape, strict=True)):
            return None  # an index would carry into the next axis
        offset = inner.offset + sum(index * stride for index, stride in zip(start, inner.strides, strict=True))
        return Layout.of(reversed(axes), offset)

    def __str__(self) -> str:
        return f"[{', '.join(f'{size}:{stride}' for size, stride in self.axes)}]" + (
            f"+{self.offset}" if self.offset else ""
        )


def common_shape(size: int, cuts: set[int]) -> Shape | None:
    """The shape of `size` elements whose axes end at every one of `cuts`, if there is one."""
    places = sorted(cuts | {1, size}, reverse=True)
    if any(outer % inner for outer, inner in pairwise(places)):
        return None
    return tuple(outer // inner for outer, inner in pairwise(places))
