"""One running call of a converted function: its variables, the graphs that it is inside, and the jumps that wait."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.control import build
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.autograph.state import UNDEFINED, Attribute, Cell, Item, Place, Site
from tensorbrook.trace.builder import GraphBuilder

Flag: TypeAlias = bool | Tensor


class Jumps(NamedTuple):
    """The jumps that Python could not take. Each flag implies those before it."""

    skipping: Flag = False  # the rest of this iteration
    stopping: Flag = False  # the innermost loop
    returned: Flag = False


class _Region(NamedTuple):
    """A subgraph that is being traced, and how things stood outside it."""

    tracing: contextlib.ExitStack[Any]
    values: dict[Place, Any]
    jumps: Jumps


class Frame:
    """`variables` is a lambda whose closure has the cells of the variables that staged statements may assign.

    As a context manager, the frame leaves any subgraph that an exception comes out of.
    """

    def __init__(self, variables: Any) -> None:
        self._variables = variables
        self.jumps = Jumps()
        self.cut_short: Flag = False  # whether a jump ended the latest loop, and so skips its `else` clause
        self.result: Any = None  # it means something only where `jumps.returned` holds
        self._regions: list[_Region] = []
        self._depths: list[int] = []

    @property
    def skipping(self) -> Flag:
        """Whether a jump skips the statements that come next."""
        return self.jumps.skipping

    @property
    def depth(self) -> int:
        """How many of this call's subgraphs are being traced."""
        return len(self._regions)

    def places(self, site: Site) -> list[Place]:
        """All that a statement may assign: its variables, its fields, and lastly the function's result."""
        cells = dict(zip(self._variables.__code__.co_freevars, self._variables.__closure__ or (), strict=True))
        variables = [Cell(name, cells[name]) if name in cells else self._global(name) for name in site.assigned]
        fields = [field for field in site.fields if field.owner is not UNDEFINED]
        return [*variables, *fields, Attribute("return", lambda: (self, "result"))]

    def _global(self, name: str) -> Place:
        return Item(name, lambda: (self._variables.__globals__, name))

    def enter(self, name: str, places: list[Place]) -> GraphBuilder:
        """Start to trace a subgraph."""
        tracing = contextlib.ExitStack()
        self._regions.append(_Region(tracing, {place: place.get() for place in places}, self.jumps))
        return tracing.enter_context(build.new_builder(name).tracing())

    def leave(self) -> tuple[dict[Place, Any], Jumps]:
        """Go back to how things stood before the innermost subgraph, and return how they stood at its end."""
        region = self._regions.pop()
        region.tracing.close()
        ending = {place: place.get() for place in region.values}, self.jumps
        for place, value in region.values.items():
            place.set(value)
        self.jumps = region.jumps
        return ending

    def return_(self, value: Any) -> bool:
        """Note a `return`, and say whether Python can take it."""
        self.result = value
        if self._regions:
            self.jumps = Jumps(True, True, True)
        return not self._regions

    @contextlib.contextmanager
    def finally_(self) -> Iterator[None]:
        """A `finally` clause runs whatever jumps wait."""
        waiting, result, self.jumps = self.jumps, self.result, Jumps()
        with self:
            yield
        if self.skipping is False:
            self.jumps, self.result = waiting, result
        elif waiting.skipping is not False:
            raise NotImplementedError("A `try` and its `finally` clause cannot both have jumps that depend on tensors")

    def __enter__(self) -> None:
        self._depths.append(self.depth)

    def __exit__(self, *exception: object) -> None:
        depth = self._depths.pop()
        while self.depth > depth:
            self.leave()
