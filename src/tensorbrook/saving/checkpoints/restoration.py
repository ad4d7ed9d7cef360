"""Matching a checkpoint's object graph to live objects, those that exist now and those that are attached later.

Attaching an attribute tells its owner's restoration. Lists and dicts are the user's own, and tell nobody; so while one
lacks children, each new variable has the restoration look again before its value is used.
"""

from __future__ import annotations

import collections
import functools
import logging
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from google.protobuf.message import DecodeError

from tensorbrook.core import dtypes, errors, shapes, storage
from tensorbrook.core.context import init_scope
from tensorbrook.core.tensor import wrap
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.core.trackable import RESTORATION, VARIABLE_VALUE, AutoTrackable, Trackable
from tensorbrook.lib.schema import message_class
from tensorbrook.saving.checkpoints.bundle import BundleReader
from tensorbrook.saving.checkpoints.objects import CONTAINERS, GRAPH_KEY, Children, ObjectGraph, slot_of

_MOST_LISTED = 10

_alive: weakref.WeakSet[Restoration] = weakref.WeakSet()


class _Match(NamedTuple):
    number: int  # of a node in the checkpoint
    target: Any
    holder: Any  # the nearest trackable, which keeps the restoration alive


class Restoration:
    """One restore. It is also the status that `Checkpoint.restore` returns."""

    def __init__(self, reader: BundleReader | None, root: Any, children: Children, *, with_slots: bool = True) -> None:
        self._expects_partial = True  # until the first match has succeeded
        self._reader, self._children, self._with_slots = reader, children, with_slots
        self._graph = functools.partial(ObjectGraph, root, children, with_slots=with_slots)
        self._matched: dict[int, _Match] = {}
        self._targets: set[int] = set()
        self._open: dict[int, _Match] = {}  # those that lack a child or a slot, by their target's `id`
        self._is_busy = False
        if reader is None:
            self._nodes = []
        elif GRAPH_KEY in reader:
            self._nodes = nodes_of(reader)
            self._match([_Match(0, root, root)])
        else:
            self._nodes = [_node_for_name(key) for key in reader.keys]
            self._match_by_name()
        self._expects_partial = False

    def catch_up(self) -> None:
        """Restore whatever has been attached since the last look."""
        if self._open and not self._is_busy:
            self._match([found for match in list(self._open.values()) for found in self._links(match) if found])

    def _match_by_name(self) -> None:
        """A TensorFlow 1 checkpoint has no graph, only the names of variables."""
        assert self._reader is not None
        numbers = {key: number for number, key in enumerate(self._reader.keys)}
        names = ((x.name.removesuffix(":0"), x) for x in self._graph().nodes if _is_variable(x))
        self._match([_Match(numbers[name], x, x) for name, x in names if name in numbers])

    def _links(self, match: _Match) -> Iterator[_Match | None]:
        """The match for each of a node's unmatched children and slots, or None for one that is not there yet."""
        node, holder = self._nodes[match.number], match.target if isinstance(match.target, Trackable) else match.holder
        wanted = [child for child in node.children if child.node_id not in self._matched]
        present = self._children(match.target) if wanted else {}
        for child in wanted:
            found = present.get(child.local_name)
            yield _Match(child.node_id, found, holder) if isinstance(found, (Trackable, *CONTAINERS)) else None
        for slot in node.slot_variables if self._with_slots else ():
            if slot.slot_variable_node_id not in self._matched:
                original = self._matched.get(slot.original_variable_node_id)
                found = original and slot_of(match.target, original.target, slot.slot_name)
                yield None if found is None else _Match(slot.slot_variable_node_id, found, holder)

    def _match(self, first: list[_Match]) -> None:
        if not first:
            return
        fresh, queue, self._is_busy = list[_Match](), collections.deque(first), True
        try:
            while queue:
                match = queue.popleft()
                if match.number not in self._matched:
                    self._matched[match.number] = match
                    fresh.append(match)
                    queue += filter(None, self._links(match))
                if not queue:  # a slot can be found only after its variable
                    owners = (x for x in (*self._open.values(), *fresh) if self._nodes[x.number].slot_variables)
                    queue += (found for owner in owners for found in self._links(owner) if found)
            self._load(fresh)
        except BaseException:
            for match in fresh:
                del self._matched[match.number]
            self._open = {}  # so that the error is raised once, and not by every later assignment
            raise
        finally:
            self._is_busy = False
        self._keep_watch(fresh)

    def _load(self, matches: list[_Match]) -> None:
        """Everything is checked before any variable changes. Reading twice spares holding all the values at once."""
        reader = self._reader
        assert reader is not None
        states = [(x.target, keys) for x in matches if isinstance(x.target, Trackable) and (keys := self._keys(x))]
        for target, keys in states:
            for name, key in keys.items():
                if name == VARIABLE_VALUE:
                    _require_fit(target, reader, key)
                reader.verify(key)
        with init_scope():
            for target, keys in sorted(states, key=lambda state: VARIABLE_VALUE in state[1]):
                target._restore_from_tensors({name: wrap(reader.read(key)) for name, key in keys.items()})

    def _keys(self, match: _Match) -> dict[str, str]:
        """The key of each tensor in a node's state. One attribute may stand for several, as "table" does."""
        reader, keys = self._reader, {}
        assert reader is not None
        for attribute in self._nodes[match.number].attributes:
            name, key = attribute.name, attribute.checkpoint_key
            if name != "OBJECT_CONFIG_JSON":  # early versions of Keras wrote this, and nothing reads it
                parts = [] if key in reader else [other for other in reader.keys if other.startswith(key)]
                keys.update({name + part.removeprefix(key): part for part in parts or [key]})
        return keys

    def _keep_watch(self, fresh: list[_Match]) -> None:
        targets = {id(match.target) for match in fresh}
        self._targets |= targets
        for earlier in _alive - {self}:  # what they still wait for would now be out of date
            earlier._open = {key: match for key, match in earlier._open.items() if key not in targets}
        candidates = (*self._open.values(), *fresh)
        self._open = {id(x.target): x for x in candidates if any(found is None for found in self._links(x))}
        for match in self._open.values():
            vars(match.target if isinstance(match.target, Trackable) else match.holder)[RESTORATION] = self
        if self._reader and not self._open:
            self._reader.close()
        _alive.add(self)
        storage.watcher = _look_again

    @property
    def _waits_unseen(self) -> bool:
        """Whether something could be attached without this being told."""
        return any(
            not isinstance(x.target, AutoTrackable) or self._nodes[x.number].slot_variables for x in self._open.values()
        )

    def assert_consumed(self) -> Self:
        """Raise AssertionError unless every saved value has found its object, and every object its value."""
        self.assert_existing_objects_matched()
        _require_none(self._unused(), "Values in the checkpoint have not been restored")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise AssertionError unless every object that now has state has been restored."""
        _require_none(self._unmatched(), "Objects have no value in the checkpoint")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise AssertionError if there are objects with state, but nothing except the root matched."""
        if (unmatched := self._unmatched()) and not any(self._nodes[number].attributes for number in self._matched):
            _require_none(unmatched, "Nothing in the checkpoint matches")
        return self

    def expect_partial(self) -> Self:
        """Log no warning about values that are never restored."""
        self._expects_partial = True
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        """Do nothing: values are restored at once."""

    initialize_or_restore = run_restore_ops

    def _unmatched(self) -> list[str]:
        if self._reader is None:
            raise AssertionError("Nothing was restored, since the checkpoint's path was None")
        self.catch_up()
        graph, by_name = self._graph(), GRAPH_KEY not in self._reader
        nodes = zip(graph.nodes, graph.paths, strict=True)
        missed = (path for node, path in nodes if _has_state(node) and id(node) not in self._targets)
        return [path for path in missed if not (by_name and path == "save_counter")]

    def _unused(self) -> list[str]:
        nodes = (node for number, node in enumerate(self._nodes) if number not in self._matched)
        keys = (x.checkpoint_key for node in nodes for x in node.attributes if x.name != "OBJECT_CONFIG_JSON")
        return [key for key in keys if self._with_slots or ".OPTIMIZER_SLOT" not in key]

    def __del__(self) -> None:
        if not self._expects_partial and self._reader and (unused := self._unused()):
            message = "Values in %s were never restored; call expect_partial() on the status if that is intended: %s"
            logging.getLogger("tensorflow").warning(message, self._reader.prefix, _listing(unused))

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        """A copy of an object takes no part in the original's restore."""
        return type(None), ()


def _look_again() -> bool:
    """Catch up on all lists, dicts and slots, and say whether any still waits."""
    waiting = [restoration for restoration in _alive if restoration._waits_unseen]
    for restoration in waiting:
        restoration.catch_up()
    return bool(waiting)


def nodes_of(reader: BundleReader) -> list[Any]:
    """The nodes of a checkpoint's object graph."""
    try:
        nodes = list(message_class("TrackableObjectGraph").FromString(reader.read(GRAPH_KEY).item()).nodes)
    except (DecodeError, TypeError, ValueError):
        nodes = []
    links = [x.node_id for node in nodes for x in node.children]
    links += [x.slot_variable_node_id for node in nodes for x in node.slot_variables]
    if not nodes or not all(0 <= number < len(nodes) for number in links):
        raise errors.DataLossError(None, None, f"{reader.prefix} is damaged: its object graph cannot be read")
    if savers := {node.registered_saver.name for node in nodes} - {""}:
        raise errors.UnimplementedError(None, None, f"{reader.prefix} needs the registered savers {sorted(savers)}")
    return nodes


def _node_for_name(key: str) -> Any:
    node_class = message_class("TrackableObjectGraph.TrackableObject")
    return node_class(attributes=[{"name": VARIABLE_VALUE, "checkpoint_key": key}])


def _has_state(node: Any) -> bool:
    return isinstance(node, Trackable) and type(node)._serialize_to_tensors is not Trackable._serialize_to_tensors


def _is_variable(node: Any) -> bool:
    return _has_state(node) and hasattr(node, "assign")


def _require_fit(target: Any, reader: BundleReader, key: str) -> None:
    dtype, shape = reader.type_of(key)
    if not _is_variable(target):
        raise ValueError(
            f"{key} in {reader.prefix} is a variable's value, but its place holds a {type(target).__name__}"
        )
    own = dtypes.as_dtype(target.dtype), TensorShape(target.shape).as_dims
    if own[0] is not dtype or not shapes.compatible(own[1], shape):
        raise ValueError(
            f"{key} in {reader.prefix} is {dtype.name}{shapes.show(shape)}, "
            f"but the variable {target.name} is {own[0].name}{shapes.show(own[1])}"
        )


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def _require_none(names: list[str], problem: str) -> None:
    if names:
        raise AssertionError(f"{problem}: {_listing(names)}")
