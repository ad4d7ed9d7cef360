"""Showing what a trace takes and returns, in TensorFlow's notation."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.spec import TensorSpec, TypeSpec, spec_of
from tensorbrook.variables import Variable


class _Text(str):
    """An annotation that shows without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def function_type(signature: inspect.Signature, arguments: Mapping[str, Any], results: Any) -> inspect.Signature:
    """`signature`, annotated with what was traced."""
    parameters = [
        x.replace(annotation=_Text(described(arguments[name], name)), default=x.empty)
        for name, x in signature.parameters.items()
    ]
    returns = "None" if results is None else described(nest.map_structure(spec_of, results), "")
    return inspect.Signature(parameters, return_annotation=_Text(returns))


def described(value: Any, name: str) -> str:
    """The type of an argument. A spec that is only named after its place shows no name."""
    if isinstance(value, TensorSpec) and name.endswith(value.name or ""):
        return repr(TensorSpec(value.shape, value.dtype))
    if isinstance(value, TypeSpec):
        return repr(value)
    if isinstance(value, Variable):
        return f"VariableSpec(shape={value.shape}, dtype={value.dtype!r}, trainable={value.trainable})"
    if not nest.is_nested(value):
        return f"Literal[{value!r}]"
    items = {key: described(item, f"{name}_{key}") for key, item in nest.children(value)}
    if type(value) in (list, tuple):
        return f"{type(value).__name__.title()}[{', '.join(items.values())}]"
    kind = "Dict" if isinstance(value, Mapping) else type(value).__name__
    return f"{kind}[{', '.join(f'[{key!r}, {item}]' for key, item in items.items())}]"
