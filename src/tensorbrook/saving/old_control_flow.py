"""Finding the branches and loops that TensorFlow 1 spelt with `Switch` and `Merge` nodes.

Each tensor has a place: the branches and loops that it lies in. `Switch` and `Enter` lead into one, and `Merge` and
`Exit` lead out. The nodes that lead out of one construct become a single step, which holds the steps of its parts.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.saving.node_order import in_order, producer, reached

MAX_NESTING = 40  # of calls, branches and loops

_SWITCHES = frozenset({"Switch", "RefSwitch", "_SwitchN"})
_MERGES = frozenset({"Merge", "RefMerge"})
_ENTERS = frozenset({"Enter", "RefEnter"})
_EXITS = frozenset({"Exit", "RefExit"})
_NEXTS = frozenset({"NextIteration", "RefNextIteration"})
GATES = _SWITCHES | _ENTERS | _NEXTS | {"LoopCond"}  # once the steps are nested, these only pass on their first input
OPS = GATES | _MERGES | _EXITS

# The nodes that leave one `cond` have one scope. When TensorFlow lowers an If, it adds a level below that.
_BELOW_SCOPE = re.compile(r"(/(output|branch_executed))?/[^/]*$")


class Part(NamedTuple):
    """A branch, condition or body."""

    steps: list[Any]
    results: list[str]


class Choice(NamedTuple):
    """`Merge` nodes, whose values come from the branch that `selector` numbers. False is 0."""

    name: str
    input: list[str]  # all that it needs from outside
    merges: list[str]
    selector: str
    branches: list[Part]
    positions: list[list[int]]  # for each branch, which input of each merge it is


class Loop(NamedTuple):
    """A frame. Its `Merge` nodes are the state, and each `Exit` gives the last value of one."""

    name: str
    input: list[str]
    merges: list[str]
    initial: Part
    cond: Part
    body: Part
    exits: dict[str, int]


@dataclass(frozen=True)
class _Level:
    key: str  # a predicate, or a frame's name
    branch: int | None = None
    selector: str = field(default="", compare=False)


_Place: TypeAlias = tuple[_Level, ...]


def steps(nodes: Sequence[Any], known: Container[str]) -> Iterable[Any]:
    """The nodes in an order in which to apply them, with a `Choice` or a `Loop` for each construct."""
    return _Nesting(nodes, known).outermost() if any(node.op in OPS for node in nodes) else in_order(nodes, known)


class _Nesting:
    def __init__(self, nodes: Sequence[Any], known: Container[str]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._places: dict[str, _Place] = {}
        self._age: dict[str, int] = {}
        self._constructs: dict[str, tuple[_Place, str, str]] = {}  # of each node that leads out of one
        self._members: dict[tuple[_Place, str, str], list[Any]] = defaultdict(list)
        self._frames: dict[_Place, list[Any]] = defaultdict(list)  # the `Merge` and `LoopCond` nodes of each loop
        self._made: dict[tuple[_Place, str, str], Choice | Loop] = {}
        for node in in_order(nodes, known, self._forward_sources):
            self._age[node.name] = len(self._age)
            self._places[node.name] = place = self._locate(node)
            if len(place) > MAX_NESTING:
                raise ValueError(f"{node.name!r} is nested in more than {MAX_NESTING} branches and loops")

    def outermost(self) -> list[Any]:
        outside = (name for name, place in self._places.items() if not place and self._op(name) not in _SWITCHES)
        return self._part([], [f"^{name}" for name in outside], (), []).steps

    def _op(self, name: str) -> str:
        node = self._nodes.get(producer(name))
        return "" if node is None else str(node.op)

    def _forward_sources(self, node: Any) -> list[str]:
        return [producer(name) for name in node.input if node.op not in _MERGES or self._op(name) not in _NEXTS]

    def _is_state(self, node: Any) -> bool:
        return node.op in _MERGES and any(self._op(name) in _NEXTS for name in node.input)

    def _source(self, name: str) -> str:
        """A predicate's one name, whichever copy of it a `Switch` takes."""
        while self._op(name) == "Identity" and self._nodes[producer(name)].input:
            name = self._nodes[producer(name)].input[0]
        return name.removesuffix(":0")

    def _place_of(self, name: str) -> _Place:
        place = self._places.get(producer(name), ())
        if name.startswith("^") or self._op(name) not in _SWITCHES:
            return place
        selector = self._nodes[producer(name)].input[1]
        if self._op(selector) == "LoopCond":
            return place
        port = sum(int(part) if part.isdecimal() else part == "output_true" for part in name.split(":")[1:])
        return (*place, _Level(self._source(selector), port, selector))

    def _locate(self, node: Any) -> _Place:
        if node.op in OPS and sum(not x.startswith("^") for x in node.input[:2]) < 1 + (node.op in _SWITCHES):
            raise ValueError(f"The node {node.name!r} ({node.op}) lacks an input")
        places = [self._place_of(name) for name in node.input]
        place = max(places, key=len, default=())
        if node.op == "LoopCond" or self._is_state(node):
            self._frames[place].append(node)
        elif node.op in _MERGES | _EXITS:
            if not place or (place[-1].branch is None) != (node.op in _EXITS):
                raise _irregular(node)
            scope = "" if node.op in _EXITS else _BELOW_SCOPE.sub("", f"/{node.name}")
            self._constructs[node.name] = construct = place[:-1], place[-1].key, scope
            self._members[construct].append(node)
            return place[:-1]
        if any(place[: len(other)] != other for other in places):
            raise _irregular(node)
        return (*place, _Level(node.attr["frame_name"].s.decode(errors="replace"))) if node.op in _ENTERS else place

    def _part(self, results: list[str], also: Iterable[str], place: _Place, outer: list[str]) -> Part:
        """The steps in `place` that give `results` and run `also`. What they need from outside is added to `outer`."""
        found: dict[str, Any] = {}

        def inside(names: Iterable[str]) -> list[str]:
            kept = []
            for name in names:
                if len(self._place_of(name)) < len(place) or producer(name) not in self._nodes:
                    outer.append(name)
                elif not self._is_state(self._nodes[producer(name)]):
                    step = self._step(producer(name))
                    found[step.name] = step
                    kept.append(step.name)
            return kept

        reached(inside([*results, *also]), lambda name: inside(_needs(found[name])))

        def sources(step: Any) -> list[str]:
            return [own for x in map(producer, step.input) if x in self._nodes and (own := self._named(x)) in found]

        listed = sorted(found.values(), key=lambda step: self._age[step.name])
        return Part(list(in_order(listed, (), sources)), results)

    def _named(self, name: str) -> str:
        """The name of the step that a node belongs to."""
        return str(self._members[self._constructs[name]][-1].name) if name in self._constructs else name

    def _step(self, name: str) -> Any:
        if name not in self._constructs:
            return self._nodes[name]
        construct = self._constructs[name]
        if construct not in self._made:
            members, (place, key, _) = self._members[construct], construct
            make = self._loop if members[0].op in _EXITS else self._choice
            self._made[construct] = make(members, place, key)
        return self._made[construct]

    def _choice(self, merges: list[Any], place: _Place, key: str) -> Choice:
        given: dict[int | None, list[tuple[int, str]]] = defaultdict(list)
        effects: dict[int | None, list[str]] = defaultdict(list)
        outer, selector = list[str](), ""
        for merge in merges:
            for at, name in enumerate(merge.input):
                own = self._place_of(name)
                if name.startswith("^") and len(own) <= len(place):
                    outer.append(name)
                elif own[:-1] != place or own == place or own[-1].key != key:
                    raise _irregular(merge)
                elif name.startswith("^"):
                    effects[own[-1].branch].append(name)
                else:
                    given[own[-1].branch].append((at, name))
                    selector = selector or own[-1].selector
        numbers = range(max(len(given), 2))
        if any(len(given[number]) != len(merges) for number in numbers):
            raise _irregular(merges[0])
        branches = [
            self._part([name for _, name in given[number]], effects[number], (*place, _Level(key, number)), outer)
            for number in numbers
        ]
        positions = [[at for at, _ in given[number]] for number in numbers]
        names = [merge.name for merge in merges]
        return Choice(names[-1], [selector, *outer], names, selector, branches, positions)

    def _loop(self, exits: list[Any], place: _Place, key: str) -> Loop:
        inside, outer = (*place, _Level(key)), list[str]()
        merges = [node for node in self._frames[inside] if node.op in _MERGES]
        tests = [node.name for node in self._frames[inside] if node.op == "LoopCond"]
        numbers = {node.name: at for at, node in enumerate(merges)}
        starts = [x for node in merges for x in node.input if self._op(x) in _ENTERS]
        nexts = [x for node in merges for x in node.input if self._op(x) in _NEXTS]
        if len(tests) != 1 or not len(starts) == len(nexts) == len(merges):
            raise _irregular(exits[0])
        last = {}
        for node in exits:
            switch = self._nodes[producer(node.input[0])] if self._op(node.input[0]) in _SWITCHES else None
            if switch is None or producer(switch.input[0]) not in numbers:
                raise _irregular(node)
            last[node.name] = numbers[producer(switch.input[0])]
        parts = [self._part(results, (), inside, outer) for results in (starts, tests, nexts)]
        return Loop(exits[-1].name, outer, list(numbers), parts[0], parts[1], parts[2], last)


def _needs(step: Any) -> list[str]:
    """A `Switch` has no more use for its predicate."""
    inputs = list(step.input)
    return inputs[:1] + inputs[2:] if getattr(step, "op", "") in _SWITCHES else inputs


def _irregular(node: Any) -> NotImplementedError:
    return NotImplementedError(
        f"The node {node.name!r} ({node.op}) is part of control flow that `cond` and `while_loop` would not make"
    )
