"""What a model's graphs would need, found without applying them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tensorbrook.core.errors import NotFoundError
from tensorbrook.saving import op_defs
from tensorbrook.saving.graph_reader import Library
from tensorbrook.saving.node_order import reached
from tensorbrook.saving.old_control_flow import MAX_NESTING

MAX_NODES = 5_000_000  # in one function, once its calls are inlined


class Survey:
    """Some functions and nodes, and every function that they reach."""

    def __init__(self, library: Library, functions: Iterable[str] = (), nodes: Sequence[Any] = ()) -> None:
        self._library = library
        self._ops = set[str]()
        self._own: dict[str, tuple[int, list[str]]] = {"": self._scan(nodes)}  # the count of nodes, and the calls
        self._sizes: dict[str, tuple[int, int]] = {}
        reached([*functions, *self._own[""][1]], self._callees)

    def missing_ops(self) -> list[str]:
        """The ops that are not supported."""
        return sorted(op for op in self._ops if not self._library.supports(op))

    def require_support(self, path: str) -> None:
        """Raise one error for all the ops that are missing, or for calls past the limits."""
        if missing := self.missing_ops():
            advice = "A user's op must be defined before a model that has it is loaded."
            raise NotFoundError(None, None, f"{path} needs ops that are not supported: {', '.join(missing)}. {advice}")
        for name in self._own:
            self._size(name, ())

    def _callees(self, name: str) -> list[str]:
        if name not in self._library.functions:
            raise ValueError(f"it has no function called {name!r}")
        self._own[name] = self._scan(self._library.functions[name].node_def)
        return self._own[name][1]

    def _scan(self, nodes: Sequence[Any]) -> tuple[int, list[str]]:
        ops = [node.op for node in nodes]
        self._ops.update(ops)
        callers = {op for op in set(ops) if op in self._library.functions or _function_attrs(op)}
        return len(ops), [name for at, op in enumerate(ops) if op in callers for name in _calls(nodes[at])]

    def _size(self, name: str, callers: tuple[str, ...]) -> tuple[int, int]:
        """The number of nodes after inlining, and the depth."""
        if name in callers:
            raise NotImplementedError(f"The function {name} calls itself, which is not supported")
        if name not in self._sizes and len(callers) <= MAX_NESTING:
            count, calls = self._own[name]
            inner = [self._size(callee, (*callers, name)) for callee in calls]
            self._sizes[name] = count + sum(size for size, _ in inner), 1 + max((x for _, x in inner), default=0)
        size, depth = self._sizes.get(name, (0, MAX_NESTING + 1))
        if depth > MAX_NESTING or size > MAX_NODES:
            raise ValueError(f"its functions nest more than {MAX_NESTING} deep, or expand past {MAX_NODES} nodes")
        return size, depth


@functools.lru_cache(4096)
def _function_attrs(op: str) -> list[str]:
    definition = op_defs.find(op) if op_defs.is_tensorflows(op) else None
    return [name for name, attr in definition.attrs.items() if "func" in attr.kind] if definition else []


def _calls(node: Any) -> Iterator[str]:
    if not _function_attrs(node.op):
        yield node.op
    for key in (key for key in _function_attrs(node.op) if key in node.attr):
        value = node.attr[key]
        names = [function.name for function in (value.func, *value.list.func) if function.name]
        yield from names * (2 if key == "body" else 1)  # A loop's body is traced again when its shapes loosen.
