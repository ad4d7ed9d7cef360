"""What a SavedModel says of a function's arguments and results."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook.core import nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.spec import TensorSpec, spec_of
from tensorbrook.core.tensor import Tensor
from tensorbrook.function.concrete import ConcreteFunction
from tensorbrook.saving.models.structures import VariableSpec, encode
from tensorbrook.variables import Variable

Parameter = inspect.Parameter


def arguments_of(trace: ConcreteFunction) -> list[SymbolicTensor]:
    """A trace's own inputs, in TensorFlow's order: those given by position, and then the keywords, sorted."""

    def keyword(at: int) -> str:
        name, *rest = trace.paths[at]
        kinds = {Parameter.KEYWORD_ONLY: name, Parameter.VAR_KEYWORD: rest and rest[0]}
        return str(kinds.get(trace._signature.parameters[name].kind, ""))  # type: ignore[call-overload]

    return [trace.graph.inputs[at] for at in sorted(range(len(trace.types)), key=keyword)]


def described(inputs: Any, outputs: Any) -> dict[str, Any]:
    """The fields of a `SavedConcreteFunction` that give the nests of specs, tensors and variables in a call."""
    aliases: dict[int, int] = {}

    def spec(value: Any) -> Any:
        if not isinstance(value, Variable):
            return spec_of(value)
        alias = aliases.setdefault(id(value.handle), len(aliases))
        return VariableSpec(value.shape, value.dtype, value.trainable, alias)

    inputs, outputs = nest.map_structure(spec, (inputs, outputs))
    return {"canonicalized_input_signature": encode(inputs), "output_signature": encode(outputs)}


def can_describe(trace: ConcreteFunction) -> bool:
    """Whether the format can hold a trace's arguments. It cannot hold objects of the user's classes."""
    try:
        described(trace.structured_input_signature, None)
    except TypeError:
        return False
    return True


def function_spec(signature: inspect.Signature, input_signature: Any = None, *, defaults: bool = True) -> Any:
    """The fields of a `FunctionSpec`."""

    def of_kind(*kinds: Any) -> list[Parameter]:
        return [x for x in signature.parameters.values() if x.kind in kinds]

    def optional(parameters: list[Parameter]) -> dict[str, Any]:
        return {x.name: x.default for x in parameters if defaults and x.default is not x.empty}

    positional = of_kind(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    keywords = of_kind(Parameter.KEYWORD_ONLY)
    spec = inspect.FullArgSpec(
        args=[x.name for x in positional],
        varargs=next((x.name for x in of_kind(Parameter.VAR_POSITIONAL)), None),
        varkw=next((x.name for x in of_kind(Parameter.VAR_KEYWORD)), None),
        defaults=tuple(optional(positional).values()) or None,
        kwonlyargs=[x.name for x in keywords],
        kwonlydefaults=optional(keywords) or None,
        annotations={},
    )
    return {"fullargspec": encode(spec), "input_signature": encode(input_signature)}


class Signature(NamedTuple):
    """A trace as a server calls it: with tensors by name, for results by name."""

    trace: ConcreteFunction
    inputs: dict[str, SymbolicTensor]
    outputs: dict[str, Any]
    defaults: dict[str, Tensor]

    @classmethod
    def of(cls, trace: ConcreteFunction) -> Signature:
        """It raises ValueError for a trace that cannot be served."""
        if any(isinstance(x, Variable) for x in nest.flatten(trace.structured_input_signature)):
            raise ValueError(f"{trace.name} takes a variable as an argument, so it cannot be a signature")
        names = input_names(trace)
        if len(set(map(_as_keyword, names))) < len(names):
            raise ValueError(
                f"The inputs of a signature must have distinct names, but those of {trace.name} are {names}"
            )
        inputs = dict(sorted(zip(names, trace.graph.inputs, strict=False), key=lambda pair: _as_keyword(pair[0])))
        defaults = {
            name: default
            for name, path in zip(names, trace.paths, strict=True)
            if isinstance(default := trace._signature.parameters[path[0]].default, Tensor)
        }
        # A loaded trace's `structured_outputs` are specs.
        results = nest.pack_sequence_as(trace.structured_outputs, trace._flat_outputs, expand_composites=True)
        return cls(trace, inputs, _by_name(trace.name, results), defaults)

    @property
    def specs(self) -> dict[str, TensorSpec]:
        """The spec of each input, by its keyword in Python."""
        return {_as_keyword(name): TensorSpec(x.shape, x.dtype, name) for name, x in self.inputs.items()}

    @property
    def parameters(self) -> inspect.Signature:
        """The inputs as Python's keywords."""
        return inspect.Signature([Parameter(name, Parameter.KEYWORD_ONLY) for name in self.specs])


def input_names(trace: ConcreteFunction) -> list[str]:
    """What clients call each input: its spec's name, or else its argument's, as in x, x_1, x_2."""
    names: list[str] = []
    counts = Counter[str]()
    for own, (argument, *keys) in zip(trace.spec_names, trace.paths, strict=True):
        kind = trace._signature.parameters[argument].kind
        stem = f"{argument}_{keys[0]}" if kind is Parameter.VAR_POSITIONAL else argument
        stem = keys[0] if kind is Parameter.VAR_KEYWORD else stem
        names.append(own or (f"{stem}_{counts[stem]}" if counts[stem] else stem))
        counts[stem] += not own
    return names


def _as_keyword(name: str) -> str:
    return re.sub(r"^(?![^\W\d_])", "arg_", re.sub(r"\W", "_", name))


def _by_name(function: str, results: Any) -> dict[str, Any]:
    if hasattr(results, "_asdict"):
        results = results._asdict()
    if not isinstance(results, Mapping):
        results = {f"output_{at}": y for at, y in enumerate(results if isinstance(results, Sequence) else [results])}
    for name, y in results.items():
        if not isinstance(name, str) or not isinstance(y, Tensor | CompositeTensor):
            raise ValueError(
                f"A signature must return a tensor, a flat sequence of them, or a dict of them by name. "
                f"{function} returns {y!r} as {name!r}."
            )
    return dict(sorted(results.items()))
