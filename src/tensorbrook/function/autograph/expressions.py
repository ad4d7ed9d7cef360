"""Rewriting the expressions that Python does not let a tensor overload."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from tensorbrook.function.autograph.syntax import RUNTIME, at, call, contains, load, thunk, tuple_of

_READS_ITS_FRAME = frozenset({"locals", "vars", "dir", "eval", "exec"})


def can_defer(*nodes: ast.expr) -> bool:
    """Whether these expressions mean the same inside a lambda."""
    return not contains(nodes, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await) and not any(
        isinstance(part, ast.Name) and part.id in _READS_ITS_FRAME for node in nodes for part in ast.walk(node)
    )


class ExpressionRewriter(ast.NodeTransformer):
    """Sends calls, `and`, `or`, `not`, conditional expressions and chained comparisons through hooks."""

    instance = ""  # what `super()` refers to, inside a method

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrite a condition, in which Python asks for each operand's truth only once."""
        if isinstance(node, ast.BoolOp) and can_defer(*node.values[1:]):
            operands = [at(x, call(f"{RUNTIME}.truth", self.test(x))) for x in node.values]
            return self._combine(node, operands)
        result: ast.expr = self.visit(node)
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not can_defer(*node.values[1:]):
            return self.generic_visit(node)
        return self._combine(node, list(map(self.visit, node.values)))

    def _combine(self, node: ast.BoolOp, operands: Sequence[ast.expr]) -> ast.expr:
        hook = f"{RUNTIME}.{'and_' if isinstance(node.op, ast.And) else 'or_'}"
        return functools.reduce(lambda rest, first: at(node, call(hook, first, thunk(rest))), reversed(operands))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return at(node, call(f"{RUNTIME}.not_", self.test(node.operand)))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        choices = (thunk(self.visit(choice)) for choice in (node.body, node.orelse))
        return at(node, call(f"{RUNTIME}.choose", self.test(node.test), *choices))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1 or not can_defer(*node.comparators):
            return self.generic_visit(node)
        links = (
            tuple_of([_comparison(operator), thunk(self.visit(operand))])
            for operator, operand in zip(node.ops, node.comparators, strict=True)
        )
        return at(node, call(f"{RUNTIME}.compare", self.visit(node.left), *links))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            if self.instance and not node.args:  # spelled out, since it may end up in a lambda
                node.args = [at(node, load("__class__")), at(node, load(self.instance))]
        else:
            # The call itself stays in this frame, so `eval`, warnings and tracebacks see the user's function.
            node.func = at(node, call(f"{RUNTIME}.callee", node.func))
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node  # annotations may be kept as text


def _comparison(operator: ast.cmpop) -> ast.expr:
    names = ast.arguments([], [ast.arg("a"), ast.arg("b")], None, [], [], None, [])
    return ast.Lambda(names, ast.Compare(load("a"), [operator], [load("b")]))
