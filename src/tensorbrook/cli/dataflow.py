"""The ops through which a graph's data flows, with calls opened up and the plumbing left out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook.saving.node_order import in_order, needed, producer
from tensorbrook.saving.old_control_flow import MAX_NESTING

MOST_NODES = 200_000  # before any are left out, since calls can multiply them
_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_UNSEEN = frozenset({"Const", "NoOp"})
_PASSING = frozenset({"Identity", "ReadVariableOp", "IdentityN"})
_ROLES = {"Placeholder": "input", **dict.fromkeys(["VarHandleOp", "VariableV2", "Variable"], "variable")}


class Box(NamedTuple):
    """An op. Its `sources` are the positions of earlier boxes."""

    title: str
    name: str
    role: str  # "input", "output", "variable" or "op"
    sources: list[int]


class Dataflow:
    """The boxes that lead to some of a `GraphDef`'s tensors, given by label; or, with none, to all of them."""

    def __init__(self, graph: Any, outputs: Mapping[str, str]) -> None:
        self._functions = {function.signature.name: function for function in graph.library.function}
        self._seen = 0
        self.boxes: list[Box] = []
        made = self._add(needed(graph.node, outputs.values()) if outputs else graph.node, {}, 0)
        self.boxes += [Box("Output", label, "output", _sources(made, [name])) for label, name in outputs.items()]

    def _add(self, nodes: Sequence[Any], made: dict[str, list[int | None]], depth: int) -> dict[str, list[int | None]]:
        """`made` has the box behind each result of each node, if there is one."""
        self._seen += len(nodes)
        if self._seen > MOST_NODES or depth > MAX_NESTING:
            raise ValueError(f"a drawing is limited to {MOST_NODES:,} nodes, in calls {MAX_NESTING} deep")
        returning = {node.name for node in nodes if node.op == "NextIteration"}  # which close old loops' cycles
        for node in in_order(nodes, made, lambda node: set(map(producer, node.input)) - returning):
            inputs = [name for name in node.input if not name.startswith("^")]
            function = self._functions.get(node.attr["f"].func.name if node.op in _CALLS else node.op)
            if function is not None:
                arguments = {
                    x.name: [_box(made, name)] for x, name in zip(function.signature.input_arg, inputs, strict=True)
                }
                inner = self._add(function.node_def, arguments, depth + 1)
                made[node.name] = [_box(inner, function.ret.get(y.name, "")) for y in function.signature.output_arg]
            elif node.op in _PASSING:
                made[node.name] = [_box(made, name) for name in inputs]
            elif node.op not in _UNSEEN:
                made[node.name] = [len(self.boxes)]
                self.boxes.append(Box(node.op, node.name, _ROLES.get(node.op, "op"), _sources(made, inputs)))
        return made


def _box(made: Mapping[str, list[int | None]], name: str) -> int | None:
    results, port = made.get(producer(name)) or [None], name.partition(":")[2].rpartition(":")[2]
    return results[min(int(port) if port.isdecimal() else 0, len(results) - 1)]


def _sources(made: Mapping[str, list[int | None]], names: Iterable[str]) -> list[int]:
    return sorted({box for name in names if (box := _box(made, name)) is not None})
