"""The traces of one Python function, and the rules for when it needs another."""

from __future__ import annotations

import functools
import inspect
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from tensorbrook.backends.cpu.backend import CPU
from tensorbrook.compiler.runner import Policy, Runner
from tensorbrook.core import shapes
from tensorbrook.core.graph import Graph, SymbolicTensor
from tensorbrook.core.shapes import TensorType
from tensorbrook.function.arguments import Arguments, covers
from tensorbrook.function.concrete import ConcreteFunction

_MOST_SHORTCUTS = 4096


class Traces:
    """Finds the trace for a call, or makes it. With `relax`, a new trace also covers the shapes of earlier ones."""

    def __init__(self, name: str, *, relax: bool) -> None:
        self._name, self._relax = name, relax
        self.made: list[ConcreteFunction] = []
        self.count = 0  # of times that the Python function has run
        self.shortcuts: dict[Hashable, ConcreteFunction] = {}  # by the dtypes and shapes of eager, positional tensors
        self._by_structure: dict[Hashable, dict[tuple[TensorType, ...], ConcreteFunction]] = {}
        self._policies: dict[str, Policy] = defaultdict(Policy)  # one for the traces, one for their gradients, ...
        self._lock = threading.RLock()

    def find(
        self, function: Callable[..., Any], signature: inspect.Signature, arguments: Arguments, *, exactly: bool = False
    ) -> ConcreteFunction:
        """The most specific trace that serves `arguments`, or the one for `exactly` their types."""
        with self._lock:
            alike = self._by_structure.setdefault(arguments.structures, {})
            found = alike.get(arguments.types)
            if found is None and not exactly:
                for types, trace in alike.items():
                    if covers(types, arguments.types) and (found is None or covers(found.types, types)):
                        found = trace
            if found is None:
                types = functools.reduce(_relaxed, alike, arguments.types) if self._relax else arguments.types
                found = self._trace(function, signature, arguments, types)
                if not any(isinstance(x, SymbolicTensor) for x in found.captured_inputs):  # which soon go out of scope
                    alike[types] = found
                    self.made.append(found)
                    self.shortcuts.clear()
            return found

    def remember(self, key: Hashable, trace: ConcreteFunction) -> None:
        """Add a shortcut."""
        if len(self.shortcuts) >= _MOST_SHORTCUTS:
            self.shortcuts.clear()
        self.shortcuts[key] = trace

    def _trace(
        self,
        function: Callable[..., Any],
        signature: inspect.Signature,
        arguments: Arguments,
        types: tuple[TensorType, ...],
    ) -> ConcreteFunction:
        policies = self._policies

        def prepare(graph: Graph) -> Runner:
            return Runner(graph, CPU, policies[graph.name])

        is_first = self.count == 0
        trace = ConcreteFunction(function, self._name, signature, arguments, types, prepare)
        if trace.created_variables and is_first:  # what later calls do, now that the variables exist, may differ
            self.count += 1
            trace = ConcreteFunction(function, self._name, signature, arguments, types, prepare)
        self.count += 1
        if trace.created_variables:
            raise ValueError(
                f"{self._name} made the variable {trace.created_variables[0].name} after its first call. A tf.function "
                "may make variables only once: make this one outside the function, or only if it does not exist yet."
            )
        return trace


def _relaxed(types: tuple[TensorType, ...], earlier: tuple[TensorType, ...]) -> tuple[TensorType, ...]:
    pairs = list(zip(types, earlier, strict=True))
    if any(a.dtype is not b.dtype or a.element != b.element for a, b in pairs):
        return types
    return tuple(a._replace(dims=shapes.join(a.dims, b.dims)) for a, b in pairs)
