"""A growing partial order, for asking whether one more dependency would close a cycle."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Order(Generic[Item]):
    """Each item's ancestors are kept as the bits of an int, so a question costs a few machine words."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._index: dict[Item, int] = {}
        self._ancestors: list[int] = []
        self._followers: list[set[int]] = []
        for item in items:
            self.add(item)

    def add(self, item: Item) -> None:
        """Add an item that is not yet related to any other."""
        self._index[item] = len(self._index)
        self._ancestors.append(0)
        self._followers.append(set())

    def allows(self, earlier: Iterable[Item], later: Item) -> bool:
        """Whether all of `earlier` can come before `later`."""
        last = self._index[later]
        return not any(self._lineage(self._index[item]) >> last & 1 for item in earlier)

    def require(self, earlier: Iterable[Item], later: Item) -> None:
        """Put all of `earlier` before `later`."""
        last, gained = self._index[later], 0
        for first in map(self._index.__getitem__, earlier):
            self._followers[first].add(last)
            gained |= self._lineage(first)
        stack = [last]
        while stack:
            index = stack.pop()
            if gained & ~self._ancestors[index]:
                self._ancestors[index] |= gained
                stack += self._followers[index]

    def sequence(self) -> list[Item]:
        """Every item after its ancestors and, as far as that allows, in the order added."""
        items, waiting = list(self._index), [0] * len(self._index)
        for followers in self._followers:
            for index in followers:
                waiting[index] += 1
        ready, result = [index for index, count in enumerate(waiting) if count == 0], []
        while ready:
            first = heapq.heappop(ready)
            result.append(items[first])
            for index in self._followers[first]:
                waiting[index] -= 1
                if waiting[index] == 0:
                    heapq.heappush(ready, index)
        assert len(result) == len(items), "the order has a cycle"
        return result

    def _lineage(self, index: int) -> int:
        return self._ancestors[index] | 1 << index
