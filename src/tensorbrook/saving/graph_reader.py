"""Applying the nodes of a `GraphDef`, or of a function in its library, in the current context.

A function has no types of its own: it is read anew, for the types that it is called with, and inlined.
"""

from __future__ import annotations

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook.control import build
from tensorbrook.core import dtypes
from tensorbrook.core.context import local
from tensorbrook.core.errors import NotFoundError, OpError
from tensorbrook.core.graph import Node
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib import arrays
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops.reductions import any_
from tensorbrook.ops.sessions import identity_n, no_op
from tensorbrook.saving import attr_values, op_defs, raw_calls
from tensorbrook.saving.op_defs import OpDef
from tensorbrook.trace.builder import current_builder
from tensorbrook.trace.editable import EditableBuilder

_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_OLD_CONTROL_FLOW = frozenset({"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"})


class Applied(NamedTuple):
    """What a `NodeDef` became."""

    results: list[Tensor]
    starts: dict[str, int]  # where each named output begins in `results`
    node: Node | None = None  # the one that bears its name, in an editable graph


class Library:
    """The functions of a `FunctionDefLibrary`, and the means of applying nodes that use them."""

    def __init__(self, library: Any) -> None:
        self._functions = {function.signature.name: function for function in library.function}
        self._calling: list[str] = []

    def call(self, name: str, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The results of a function. Its effects happen in an order that its control inputs allow."""
        if name not in self._functions:
            raise ValueError(f"The graph's library has no function called {name!r}")
        if name in self._calling:
            raise NotImplementedError(f"The function {name} calls itself, which is not supported")
        function = self._functions[name]
        names = [arg.name for arg in function.signature.input_arg]
        if len(names) != len(inputs):
            raise ValueError(f"The function {name} takes {len(names)} inputs, got {len(inputs)}")
        done = {argument: Applied([x], {}) for argument, x in zip(names, inputs, strict=True)}
        self._calling.append(name)
        try:
            for node in _in_order(function.node_def, done):
                given = [tensor_named(done, x) for x in node.input if not x.startswith("^")]
                # TensorFlow wraps every result in an Identity, which would hide what a loop leaves unchanged.
                is_plain = node.op == "Identity" and len(given) == 1
                done[node.name] = Applied(given, {"output": 0}) if is_plain else self._apply(node, given)
        finally:
            self._calling.pop()
        return [tensor_named(done, function.ret[arg.name]) for arg in function.signature.output_arg]

    def read(self, nodes: Sequence[Any], replaced: Mapping[str, Tensor | Node]) -> dict[str, Applied]:
        """Apply a graph's nodes, by name. `replaced` has what to use for inputs such as "x:0" and "^x"."""
        builder, done = current_builder(), dict[str, Applied]()
        for node in _in_order(nodes, {_producer(name) for name in replaced}):
            given: list[Any] = []
            for name in (name for name in node.input if not name.startswith("^")):
                whole = name if ":" in name else f"{name}:0"
                given.append(replaced[whole] if whole in replaced else tensor_named(done, name))
            if isinstance(builder, EditableBuilder):
                waits: list[Any] = [replaced.get(x) or done[x[1:]].node for x in node.input if x.startswith("^")]
                with builder.after(waits):
                    done[node.name] = self._apply_as_one_node(builder, node, given)
            else:
                done[node.name] = self._apply(node, given)
        return done

    def _apply_as_one_node(self, builder: EditableBuilder, node: Any, inputs: list[Tensor]) -> Applied:
        """Whatever a node becomes, one node has its name and results, and waits for its effects."""
        first = len(builder.nodes)
        results, starts, _ = self._apply(node, inputs)
        made = builder.nodes[first:]
        if not made or made[-1].op.name != node.op or list(map(id, made[-1].outputs)) != list(map(id, results)):
            with builder.after(builder.sequence_effects(first)):
                results = list(identity_n.results(results) if results else no_op.results())
        builder.rename(builder.nodes[-1], node.name)
        return Applied(results, starts, builder.nodes[-1])

    def _apply(self, node: Any, inputs: list[Tensor]) -> Applied:
        with _blaming(node), name_scope(f"{local.context.name_scope}{node.name}/"):
            if node.op in self._functions:
                outputs = self._functions[node.op].signature.output_arg
                return Applied(self.call(node.op, inputs), {arg.name: at for at, arg in enumerate(outputs)})
            definition = op_defs.find(node.op)
            if definition is None or not (node.op in _CALLS or raw_calls.is_supported(node.op)):
                raise _unsupported(node)
            attrs = _attrs(node, definition)
            starts, count = {}, 0
            for arg in definition.outputs:
                starts[arg.name], count = count, count + len(arg.dtypes(attrs))
            results = self._control_flow(node.op.removeprefix("Stateless"), inputs, attrs)
            if results is None:
                results = raw_calls.call(definition, _grouped(definition, inputs, attrs), attrs)
            return Applied(results, starts)

    def _control_flow(self, kind: str, inputs: list[Tensor], attrs: Mapping[str, Any]) -> list[Tensor] | None:
        if kind in _CALLS:
            return self.call(attrs["f"], inputs)
        if kind == "While":
            return build.repeat(
                lambda state: [_truth(self.call(attrs["cond"], state)[0])],
                lambda state: self.call(attrs["body"], state),
                inputs,
                "while",
            )
        if kind not in ("If", "Case"):
            return None
        names = attrs["branches"] if kind == "Case" else (attrs["then_branch"], attrs["else_branch"])
        branches = [self._branch(name, inputs[1:]) for name in names]
        return build.branch(inputs[0] if kind == "Case" else _truth(inputs[0]), branches)

    def _branch(self, name: str, inputs: list[Tensor]) -> build.Closure:
        return build.trace(name, lambda _: self.call(name, inputs))


def tensor_named(done: Mapping[str, Applied], name: str) -> Tensor:
    """The tensor called "node", "node:1" or, in a function, "node:output:1"."""
    producer, *rest = name.split(":")
    try:
        applied = done[producer]
        return applied.results[sum(int(part) if part.isdecimal() else applied.starts[part] for part in rest)]
    except LookupError:
        raise ValueError(f"The graph has no tensor called {name!r}") from None


def _producer(name: str) -> str:
    return name.removeprefix("^").partition(":")[0]


def _truth(condition: Tensor) -> Tensor:
    """TensorFlow takes a scalar to be true unless it is zero, and any other tensor unless it is empty."""
    if condition.dims is None:
        nonzero = any_(arrays.reshape(cast(condition, dtypes.bool_), [-1]), 0)
        return nonzero | ((arrays.rank(condition) > 0) & (arrays.size(condition) > 0))
    return arrays.size(condition) > 0 if condition.dims else cast(condition, dtypes.bool_)


def _in_order(nodes: Sequence[Any], known: Container[str]) -> Iterator[Any]:
    """Each node after its inputs, and otherwise as listed."""
    if old := next((node for node in nodes if node.op in _OLD_CONTROL_FLOW), None):
        raise _unsupported(old)
    positions = {node.name: at for at, node in enumerate(nodes)}
    if len(positions) < len(nodes):
        repeated = next(node.name for at, node in enumerate(nodes) if positions[node.name] != at)
        raise ValueError(f"The graph has several nodes called {repeated!r}")
    waits, followers = [], defaultdict(list)
    for at, node in enumerate(nodes):
        sources = set(map(_producer, node.input))
        if missing := [source for source in sources if source not in positions and source not in known]:
            raise ValueError(f"The node {node.name!r} has the input {missing[0]!r}, which is not in the graph")
        sources = {source for source in sources if source in positions}
        waits.append(len(sources))
        for source in sources:
            followers[source].append(at)
    ready = [at for at, count in enumerate(waits) if not count]
    while ready:
        node = nodes[heapq.heappop(ready)]
        yield node
        for later in followers[node.name]:
            waits[later] -= 1
            if not waits[later]:
                heapq.heappush(ready, later)
    if any(waits):
        raise ValueError(f"The graph has a cycle, for which {nodes[waits.index(max(waits))].name!r} waits")


def _attrs(node: Any, definition: OpDef) -> dict[str, Any]:
    attrs = definition.defaults
    for name, value in node.attr.items():
        if name in definition.attrs:
            try:
                attrs[name] = attr_values.read(value, definition.attrs[name].kind)
            except TypeError as error:
                raise ValueError(f"`{name}` must be of the kind {definition.attrs[name].kind}: {error}") from None
        elif not name.startswith("_"):
            raise ValueError(f"there is no attribute `{name}`")
    if missing := definition.attrs.keys() - attrs.keys():
        raise ValueError(f"the attribute `{min(missing)}` is missing")
    return attrs


def _grouped(definition: OpDef, inputs: list[Tensor], attrs: Mapping[str, Any]) -> list[list[Tensor]]:
    if any(arg.number and attrs[arg.number] > len(inputs) for arg in definition.inputs):
        raise ValueError(f"it has {len(inputs)} inputs, which is fewer than it declares")
    wanted, rest = [arg.dtypes(attrs) for arg in definition.inputs], iter(inputs)
    if [dtype for group in wanted for dtype in group] != [x.dtype for x in inputs]:
        names = ", ".join(dtype.name for group in wanted for dtype in group if dtype)
        raise ValueError(f"its inputs must be ({names}), got ({', '.join(x.dtype.name for x in inputs)})")
    return [[next(rest) for _ in group] for group in wanted]


def _unsupported(node: Any) -> NotFoundError:
    advice = "docs/compatibility.md says what is. A user's op must be defined before a graph that has it is read."
    if node.op in _OLD_CONTROL_FLOW:
        advice = "Export the graph with If and While nodes: in TensorFlow 2, and with `lower_control_flow=False`."
    return NotFoundError(None, None, f"The op {node.op}, of the node {node.name!r}, is not supported. {advice}")


@contextlib.contextmanager
def _blaming(node: Any) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        raise
    except (TypeError, ValueError, OpError) as error:
        raise ValueError(f"In the node {node.name!r} ({node.op}): {error}") from error
