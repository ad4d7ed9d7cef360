"""`if` statements, as converted code runs them.

branches = if_(frame, test, site)
if branches.first: ...
if branches.second(): ...
branches.join()
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook.control import build
from tensorbrook.control.branches import as_predicate
from tensorbrook.control.structures import covering, leaf_names, leaves, located, outline, same_structure
from tensorbrook.core import nest
from tensorbrook.core.convert import convert, first_dtype
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.autograph.frame import Flag, Frame, Jumps
from tensorbrook.function.autograph.state import UNDEFINED, Field, Place, Site, filler, is_data, is_staged
from tensorbrook.ops.logic import logical_not
from tensorbrook.trace.builder import GraphBuilder


class _Decided(NamedTuple):
    """Python takes one branch."""

    first: bool

    def second(self) -> bool:
        return not self.first

    def join(self) -> None:
        pass


def if_(frame: Frame, test: Any, site: Callable[[], Site]) -> _Decided | _Staged:
    """Start an `if`."""
    if is_staged(test):
        return _Staged(frame, as_predicate(test, "The condition of an `if`"), site(), frame.jumps)
    return _Decided(bool(test))


def unless(frame: Frame, jumped: Flag, site: Callable[[], Site]) -> _Decided | _Staged:
    """Start the statements that a jump may have skipped."""
    if isinstance(jumped, bool):
        return _Decided(not jumped)
    otherwise = Jumps(*(True if flag is jumped else flag for flag in frame.jumps))
    return _Staged(frame, logical_not(jumped), site(), otherwise)


class _Branch(NamedTuple):
    """A traced branch, and how things stood at its end."""

    builder: GraphBuilder
    values: dict[Place, Any]
    jumps: Jumps


@dataclass(frozen=True)
class _Output:
    """Stands for a result of the conditional until that has been made."""

    position: int


class _Staged:
    """Both branches are traced. The second starts with the jumps `otherwise`."""

    first = True

    def __init__(self, frame: Frame, predicate: Tensor, site: Site, otherwise: Jumps) -> None:
        self._frame, self._predicate, self._site, self._otherwise = frame, predicate, site, otherwise
        self._places = frame.places(site)
        self._branches: list[_Branch] = []
        self._outputs: list[list[Tensor]] = []  # a tensor from each branch
        self._merged: dict[tuple[int, int], Any] = {}
        self._builder = frame.enter("the true branch", self._places)
        frame.jumps = Jumps()

    def second(self) -> bool:
        self._branches.append(_Branch(self._builder, *self._frame.leave()))
        self._builder = self._frame.enter("the false branch", self._places)
        self._frame.jumps = self._otherwise
        return True

    def join(self) -> None:
        self._branches.append(_Branch(self._builder, *self._frame.leave()))
        flags = [self._flag(*pair) for pair in zip(*(branch.jumps for branch in self._branches), strict=True)]
        merged = {place: self._value(place) for place in self._places}
        closures = [build.close(x.builder, [pair[at] for pair in self._outputs]) for at, x in enumerate(self._branches)]
        results = build.branch(self._predicate, closures, "cond")

        def resolved(leaf: Any) -> Any:
            return results[leaf.position] if isinstance(leaf, _Output) else leaf

        self._frame.jumps = Jumps(*map(resolved, flags))
        for place, (value, flat) in merged.items():
            place.set(value if flat is None else nest.pack_sequence_as(value, [*map(resolved, flat)], True))

    @functools.cached_property
    def _negation(self) -> Tensor:
        return logical_not(self._predicate)

    def _flag(self, a: Flag, b: Flag) -> Any:
        if isinstance(a, bool) and isinstance(b, bool) and a != b:
            return self._predicate if a else self._negation
        return self._leaf("a jump", a, b)

    def _is_read(self, place: Place, branch: _Branch) -> bool:
        """Whether the code that runs after `branch` may read `place`."""
        skipping, _, returned = branch.jumps
        if place is self._places[-1]:
            return returned is not False
        if isinstance(place, Field) and place.label not in self._site.assigned:
            return True
        if skipping is not True and place.label in self._site.live:
            return True
        is_lost = returned is True and branch.values[place] is UNDEFINED
        return skipping is not False and place.label in self._site.live_after_jump and not is_lost

    def _value(self, place: Place) -> tuple[Any, list[Any] | None]:
        """A place's value after the `if`, with other leaves for it if it needs them."""
        a, b = values = [branch.values[place] for branch in self._branches]
        if a is b:
            return a, None
        read = [self._is_read(place, branch) for branch in self._branches]
        if all(read):
            return self._both(place.label, a, b)
        if place.label in self._site.captured:
            try:
                return self._both(place.label, a, b)
            except (TypeError, ValueError):  # the function that captured it may never be called
                if not any(read):
                    return UNDEFINED, None
        if not any(read):
            return place.get(), None
        at = read.index(True)
        flat = [self._one_sided(leaf, at) for leaf in leaves(values[at])]
        return values[at], flat if any(isinstance(leaf, _Output) for leaf in flat) else None

    def _both(self, label: str, a: Any, b: Any) -> tuple[Any, list[Any]]:
        if a is UNDEFINED or b is UNDEFINED:
            where = "is true" if b is UNDEFINED else "is false"
            problem = f"`{label}` is defined only when the condition {where}, which is not known while tracing."
            raise ValueError(located(f"{problem} Give it a value before the `if`, or in both branches."))
        if not same_structure(a, b) or [x is None for x in leaves(a)] != [x is None for x in leaves(b)]:
            kind = ValueError if a is None or b is None or same_structure(a, b) else TypeError
            raise kind(_disagreement(label, outline(a), outline(b), "Give it the same structure of tensors in both."))
        flat = list(map(self._leaf, leaf_names(a, label), leaves(a), leaves(b)))
        return covering(a, b), flat

    def _leaf(self, path: str, a: Any, b: Any) -> Any:
        if a is b:
            return a
        if (id(a), id(b)) not in self._merged:
            if not (is_data(a) and is_data(b)):
                if type(a) is type(b) and (a == b) is True:
                    return a
                raise TypeError(_disagreement(path, repr(a), repr(b), "A graph can choose only between tensors."))
            hint = first_dtype((a, b))
            pair = []
            for branch, leaf in zip(self._branches, (a, b), strict=True):
                with branch.builder.tracing():
                    pair.append(convert(leaf, hint=hint))
            first, second = ((x.type.element or x.type).dtype.name for x in pair)
            if first != second:
                raise TypeError(_disagreement(path, first, second, "Give it one dtype, with tf.cast."))
            self._merged[id(a), id(b)] = self._output(pair), a, b  # keeping them keeps their ids
        return self._merged[id(a), id(b)][0]

    def _one_sided(self, leaf: Any, at: int) -> Any:
        if not self._branches[at].builder.owns(leaf):
            return leaf
        with self._branches[1 - at].builder.tracing():
            other = filler(leaf.type)
        return self._output([other, leaf] if at else [leaf, other])

    def _output(self, pair: list[Tensor]) -> _Output:
        self._outputs.append(pair)
        return _Output(len(self._outputs) - 1)


def _disagreement(label: str, first: str, second: str, fix: str) -> str:
    subject = f"The returned value{label.removeprefix('return')}" if label.split("[")[0] == "return" else f"`{label}`"
    return located(f"{subject} is {first} on one path, but {second} on another, and a tensor picks the path. {fix}")
