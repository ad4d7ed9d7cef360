"""Group primitives into kernels.

A kernel runs over `size` positions, and every value in it lines up with them, one element to each. If it reduces rows,
it also holds values with one element to a row, which it can spread back along the row. It may start with a contraction;
the rest is then that contraction's epilogue. Anything seen through another view must come from memory.

Values are taken in program order. Each joins the kernel of an operand if that closes no cycle. An elementwise value
that cannot is left floating, for its first consumer to pull in.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from tensorbrook.compiler.loops import LoopProgram
from tensorbrook.compiler.order import Order
from tensorbrook.prim.control import Control, Result
from tensorbrook.prim.layout import Layout
from tensorbrook.prim.values import (
    Accumulate,
    Assemble,
    Check,
    Contract,
    Map,
    Place,
    ReduceRows,
    Scatter,
    Take,
    Value,
    View,
    in_order,
)

# Values that a kernel computes element by element, so that other values in it can use them from registers.
IN_REGISTERS = (Map, Take, ReduceRows, Contract)
_COMPUTED = (*IN_REGISTERS, Accumulate, Place, Check, Scatter, Control)

MOST_VALUES = 192  # in a kernel: LLVM's time grows faster than the length of a block
_RECENT_READERS = 4


@dataclass(eq=False)
class Group:
    """The values that one kernel computes."""

    index: int
    size: int
    width: int | None = None  # of the rows that it reduces
    members: list[Value] = field(default_factory=list)

    def spreads(self, view: View) -> bool:
        """Whether `view` repeats one value for each of this kernel's rows along that row."""
        if self.width is None or view.operands[0].size * self.width != self.size:
            return False
        return view.layout == Layout((self.size // self.width, self.width), (1, 0)).coalesced()


def lined_up(value: Value) -> tuple[Value, ...]:
    """The operands whose elements are used in order."""
    return () if isinstance(value, Contract | Scatter | Control) else value.operands[isinstance(value, Take) :]


def from_memory(value: Value) -> tuple[Value, ...]:
    """The operands that are read in some other order."""
    return value.operands[: len(value.operands) - len(lined_up(value))]


def domain(value: Value) -> int:
    """The number of positions that computing `value` runs over."""
    return value.operands[-1].size if isinstance(value, ReduceRows | Accumulate | Scatter) else value.size


def fuse(program: LoopProgram) -> dict[Value, Group]:
    """The group of every value that takes work to compute."""
    fusion = _Fusion()
    for value in program.values():
        if isinstance(value, _COMPUTED):
            fusion.visit(value)
    for result in program.results:
        fusion.settle(result)
    return fusion.group_of


class _Fusion:
    def __init__(self) -> None:
        self.group_of: dict[Value, Group] = {}
        self.floating: dict[Value, int] = {}  # with the length of the longest floating chain that ends there
        self.readers: dict[Value, list[Group]] = {}
        self.order: Order[Group] = Order()
        self.count = 0

    def __contains__(self, value: object) -> bool:
        """Where `in_order` stops when it gathers floating values."""
        return value not in self.floating

    def visit(self, value: Value) -> None:
        for x in value.operands:
            if isinstance(x, View):
                self.settle(x.operands[0])
        for x in from_memory(value):
            self.settle(x)
        self.floating[value] = 1 + max((self.floating.get(x, 0) for x in value.operands), default=0)
        if isinstance(value, Contract | Scatter | Control):
            self.start([value])
        elif not isinstance(value, Map | Take) or self.floating[value] > MOST_VALUES // 4:
            self.settle(value)
        else:
            self.join_any(value, set(self.producers(value)))

    def settle(self, value: Value) -> None:
        """Give a floating value a kernel: that of an operand, or one that reads the same data, or a new one."""
        if value in self.floating:
            members = in_order([value], self)
            producers = {group for member in members for group in self.producers(member)}
            inputs = (x for member in members for x in lined_up(member) if is_streamed(x))
            siblings = {group for x in inputs for group in self.readers.get(x, [])[-_RECENT_READERS:]}
            if not self.join_any(value, producers) and not self.join_any(value, siblings):
                self.start(members)

    def producers(self, value: Value) -> Iterator[Group]:
        """The kernels that have an operand of `value` in registers."""
        for x in lined_up(value):
            source = x.operands[0] if isinstance(x, View) else x
            group = self.group_of.get(source)
            if group and isinstance(source, IN_REGISTERS) and (not isinstance(x, View) or group.spreads(x)):
                yield group

    def join_any(self, value: Value, candidates: set[Group]) -> bool:
        members = in_order([value], self) if candidates else []
        for group in sorted(candidates, key=lambda group: -group.index):
            if _fits(value, group) and len(group.members) + len(members) <= MOST_VALUES:
                needed = self.needed_before(members, group)
                if self.order.allows(needed, group):
                    self.add(members, group, needed)
                    return True
        return False

    def start(self, members: list[Value]) -> None:
        group = Group(self.count, domain(members[-1]))
        self.count += 1
        self.order.add(group)
        self.add(members, group, self.needed_before(members, group))

    def add(self, members: list[Value], group: Group, needed: set[Group]) -> None:
        self.order.require(needed, group)
        group.members += members
        for member in members:
            del self.floating[member]
            self.group_of[member] = group
            if isinstance(member, ReduceRows):
                group.width = group.size // member.size
            for x in lined_up(member):
                readers = self.readers.setdefault(x, [])
                if group not in readers[-_RECENT_READERS:]:
                    readers.append(group)

    def needed_before(self, members: list[Value], group: Group) -> set[Group]:
        """The kernels that must have finished if `members` are to be computed in `group`."""
        needed: set[Group] = set()
        for member in members:
            for x in from_memory(member):
                needed.update(self.writers(x))
            for x in lined_up(member):
                source = x.operands[0] if isinstance(x, View) and group.spreads(x) else x
                if not (isinstance(source, IN_REGISTERS) and self.group_of.get(source, group) is group):
                    needed.update(self.writers(x))
        return needed

    def writers(self, value: Value) -> list[Group]:
        source = value.operands[0] if isinstance(value, View) else value
        parts = source.operands if isinstance(source, Assemble | Result) else (source,)
        return [self.group_of[part] for part in parts if part in self.group_of]


def _fits(value: Value, group: Group) -> bool:
    if isinstance(value, ReduceRows):
        return domain(value) == group.size and group.width in (None, group.size // value.size)
    return domain(value) in (group.size, group.size // (group.width or 1))


def is_streamed(x: Value) -> bool:
    """Whether reading `x` takes memory traffic in proportion to its size."""
    return x.operands[0].size >= x.size if isinstance(x, View) else not x.is_free
