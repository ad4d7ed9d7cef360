"""The object graph: the trackables that can be reached from a root, and the paths that name their state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import EagerTensor, NDArray
from tensorbrook.core.trackable import CHECKPOINT, VARIABLE_VALUE, Trackable
from tensorbrook.lib.schema import message_class

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
CONTAINERS = list, tuple, dict

Children = Callable[[Any], Mapping[Any, Any]]


def children_of(node: Any, save_type: str = CHECKPOINT, **kwargs: Any) -> Mapping[Any, Any]:
    """All that a trackable or a container holds, by name."""
    if isinstance(node, Trackable):
        return node._trackable_children(save_type, **kwargs)
    if isinstance(node, dict):
        return node
    if not isinstance(node, CONTAINERS):
        return {}
    return dict(zip(getattr(node, "_fields", ()), node, strict=False)) | {str(i): x for i, x in enumerate(node)}


def holds(value: Any, is_wanted: Callable[[Any], bool]) -> bool:
    """Whether `value` is wanted, or is a nest of containers that has something wanted in it."""
    stack, seen = [value], set[int]()
    while stack:
        if is_wanted(item := stack.pop()):
            return True
        # TensorFlow does not look into a defaultdict, so libraries keep objects there under keys that are no names.
        if isinstance(item, CONTAINERS) and not isinstance(item, defaultdict) and id(item) not in seen:
            seen.add(id(item))
            stack += item.values() if isinstance(item, dict) else item
    return False


def is_trackable(value: Any) -> bool:
    """Whether `value` is a trackable."""
    return isinstance(value, Trackable)


class Slot(NamedTuple):
    """A variable that an optimiser keeps for another. Both are numbers of nodes."""

    original: int
    name: str
    variable: int


class ObjectGraph:
    """Nodes, numbered breadth first. Each has the first path that leads to it, and the numbers of its children.

    `is_node` says what to keep of the things that `children` gives; a container is kept if it holds any of them.
    """

    def __init__(
        self,
        root: Any,
        children: Children = children_of,
        is_node: Callable[[Any], bool] = is_trackable,
        *,
        with_slots: bool = True,
    ) -> None:
        self.nodes: list[Any] = []
        self.paths: list[str] = []
        self.edges: list[dict[str, int]] = []
        self.slots: dict[int, list[Slot]] = {}
        self.numbers: dict[int, int] = {}  # by `id`
        self.add(root, "")
        for node, path, edges in zip(self.nodes, self.paths, self.edges, strict=True):
            for name, child in children(node).items():
                if holds(child, is_node):
                    if not isinstance(name, str):
                        raise ValueError(f"Cannot save the dict at {path!r}: its key {name!r} is not a string")
                    edges[name] = self.add(child, f"{path}/{_escaped(name)}" if path else _escaped(name))
        if with_slots:
            self._add_slots()

    def add(self, node: Any, path: str) -> int:
        """The number of a node, which is added if it is new."""
        if id(node) not in self.numbers:
            self.numbers[id(node)] = len(self.nodes)
            self.nodes.append(node)
            self.paths.append(path)
            self.edges.append({})
        return self.numbers[id(node)]

    def _add_slots(self) -> None:
        nodes = list(enumerate(self.nodes))
        for owner, optimizer in ((number, node) for number, node in nodes if hasattr(type(node), "get_slot_names")):
            for name in optimizer.get_slot_names():
                for original, variable in nodes:
                    if (slot := slot_of(optimizer, variable, name)) is not None:
                        path = f"{self.paths[original]}/.OPTIMIZER_SLOT/{self.paths[owner]}/{_escaped(name)}"
                        self.slots.setdefault(owner, []).append(Slot(original, name, self.add(slot, path)))

    def contents(self) -> Iterator[tuple[str, NDArray]]:
        """What a checkpoint of the graph holds: each node's state, and then the graph itself."""
        graph = message_class("TrackableObjectGraph")()
        for number, (node, path) in enumerate(zip(self.nodes, self.paths, strict=True)):
            described = graph.nodes.add(has_checkpoint_values={"value": True}, **self.links(number))
            for name, value in (node._serialize_to_tensors() if isinstance(node, Trackable) else {}).items():
                full_name = node.name.removesuffix(":0") if name == VARIABLE_VALUE else ""
                # TensorFlow lists a table's "table-keys" and "table-values" as the one attribute "table".
                attribute = name.partition("-")[0]
                if all(attribute != other.name for other in described.attributes):
                    key = checkpoint_key(path, attribute)
                    described.attributes.add(name=attribute, full_name=full_name, checkpoint_key=key)
                tensor = convert(value() if callable(value) else value)
                assert isinstance(tensor, EagerTensor)
                yield checkpoint_key(path, name), np.asarray(tensor.array)
        yield GRAPH_KEY, np.array(graph.SerializeToString(), object)

    def links(self, number: int) -> dict[str, Any]:
        """The `children` and `slot_variables` fields of a node's message."""
        return {
            "children": [{"node_id": child, "local_name": name} for name, child in self.edges[number].items()],
            "slot_variables": [
                {"original_variable_node_id": original, "slot_name": name, "slot_variable_node_id": variable}
                for original, name, variable in self.slots.get(number, ())
            ],
        }


def slot_of(optimizer: Any, variable: Any, name: str) -> Any:
    """An optimiser's slot for a variable, or None."""
    try:
        return optimizer.get_slot(variable, name)
    except (AttributeError, KeyError):  # it is no optimiser or no variable, or the slot is not made yet
        return None


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def checkpoint_key(path: str, name: str) -> str:
    """The key of one tensor of the object at a path."""
    return f"{path}/.ATTRIBUTES/{_escaped(name)}"
