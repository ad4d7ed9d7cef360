"""Rewrites of primitives, and the merging of equal values. Every rule is exact: no bit of a result changes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.compiler.loops import LoopProgram
from tensorbrook.prim.movement import without_reshape
from tensorbrook.prim.values import Constant, Literal, Map, Value, View, literal_value

Rule = Callable[[Any], Value | None]
_RULES: list[tuple[type[Value], Rule]] = []

_FOLDABLE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in ("add", "subtract", "multiply", "negative", "abs", "less", "less_equal", "equal", "not_equal")
}


def simplify(program: LoopProgram) -> LoopProgram:
    """Apply the first rule that fits each value, and compute equal values once."""
    seen: dict[Hashable, Value] = {}

    def rewrite(value: Value) -> Value:
        results = (rule(value) for kind, rule in _RULES if type(value) is kind)
        value = next((result for result in results if result is not None), value)
        return seen.setdefault(_identity(value), without_reshape(value))

    with np.errstate(all="ignore"):
        return program.rewritten(rewrite)


def _identity(value: Value) -> tuple[object, ...]:
    parameters = id(value.array) if isinstance(value, Constant) else value.parameters
    return type(value), value.dtype, value.size, value.operands, parameters


def _rule(kind: type[Value]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.append((kind, rule))
        return rule

    return register


@_rule(Map)
def fold_literals(value: Map) -> Value | None:
    """Basic arithmetic on literals is a literal."""
    if value.function in _FOLDABLE and all(isinstance(x, Literal) for x in value.operands):
        return prim.full(value.shape, _FOLDABLE[value.function](*map(literal_value, value.operands)), value.dtype)
    return None


@_rule(View)
def merge_views(value: View) -> Value | None:
    """Other rules can leave a view of a view, or of a literal. Those compose."""
    (x,) = value.operands
    return prim.view(x, value.layout) if isinstance(x, View) or x.is_free else None


@_rule(Map)
def drop_unit_factor(value: Map) -> Value | None:
    """x * 1 and 1 * x are x."""
    if value.function == "multiply":
        x, y = value.operands
        return x if literal_value(y) == 1 else y if literal_value(x) == 1 else None
    return None


@_rule(Map)
def multiply_by_exact_reciprocal(value: Map) -> Value | None:
    """Dividing by a power of two is multiplying by its reciprocal."""
    if value.function != "divide" or not value.dtype.is_floating:
        return None
    x, divisor = value.operands[0], literal_value(value.operands[1])
    if divisor is None or abs(math.frexp(divisor)[0]) != 0.5 or not 2**-100 < abs(divisor) < 2**100:
        return None
    return Map(value.dtype, value.shape, (x, prim.full(value.shape, 1 / divisor, value.dtype)), "multiply")


@_rule(Map)
def select_on_literal(value: Map) -> Value | None:
    """A choice known now needs no select."""
    if value.function != "select" or (condition := literal_value(value.operands[0])) is None:
        return None
    return value.operands[1 if condition else 2]
