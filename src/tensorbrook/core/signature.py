"""An op's operands, attributes and results, as read from its kernel's signature."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType

# The dtypes of each kind of operand other than `Array`, whose dtypes the op gives.
KINDS: dict[str, frozenset[DType]] = {
    "Indices": dtypes.INTEGERS,
    "Mask": dtypes.BOOLS,
    "AnyArray": dtypes.ANY,
    "Handle": frozenset({dtypes.resource}),
    "Static": dtypes.INTEGERS,
}


class Operand(NamedTuple):
    """One positional parameter of a kernel."""

    name: str
    kind: str
    is_list: bool
    is_static: bool


class Signature:
    """Maps between a node's flat inputs and a kernel's parameters. Several list operands have equal lengths."""

    def __init__(self, kernel: Callable[..., Any]) -> None:
        code, annotations = kernel.__code__, kernel.__annotations__
        names = code.co_varnames[: code.co_argcount]
        self.operands = tuple(_operand(name, annotations[name]) for name in names)
        self.positions = {name: position for position, name in enumerate(names)}
        self.attrs = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        self.defaults: dict[str, Any] = kernel.__kwdefaults__ or {}
        self.lists = sum(operand.is_list for operand in self.operands)
        self.returns_list: bool = annotations["return"].startswith("list[")

    def group(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """One item for each parameter."""
        if not self.lists:
            return inputs
        length, rest = self._list_length(len(inputs)), iter(inputs)
        return [[next(rest) for _ in range(length)] if operand.is_list else next(rest) for operand in self.operands]

    def of_inputs(self, count: int) -> Sequence[Operand]:
        """The operand to which each of `count` flat inputs belongs."""
        if not self.lists:
            return self.operands
        length = self._list_length(count)
        return [operand for operand in self.operands for _ in range(length if operand.is_list else 1)]

    def as_results(self, returned: Any) -> Sequence[Any]:
        """What a kernel, shape rule or lowering returned, as one item for each result."""
        return returned if self.returns_list else () if returned is None else (returned,)

    def _list_length(self, count: int) -> int:
        return (count - len(self.operands)) // self.lists + 1


def _operand(name: str, annotation: str) -> Operand:
    kind = annotation.removeprefix("list[").removesuffix("]")
    if kind != "Array" and kind not in KINDS:
        raise TypeError(f"Operand `{name}` must be annotated as Array, {', '.join(KINDS)} or a list of one")
    return Operand(name, kind, kind != annotation, kind == "Static")
