"""Making room for `break`, `continue` and `return` that depend on a tensor.

Such a jump cannot be taken while tracing. It sets a flag, and what it would have skipped goes under a `Guard`.
"""

from __future__ import annotations

import ast

from tensorbrook.function.autograph.syntax import LoopNode, at, blocks, contains

_JUMPS = (ast.Break, ast.Continue, ast.Return)


class Guard(ast.If):
    """Statements that run only if no jump has skipped them. With `after_loop`, they are a loop's `else` clause."""

    after_loop = False


def may_jump(statements: list[ast.stmt], kinds: tuple[type[ast.stmt], ...] = _JUMPS) -> bool:
    """Whether a jump can leave these statements."""
    for statement in statements:
        if isinstance(statement, LoopNode):
            found = may_jump(statement.body, (ast.Return,)) or may_jump(statement.orelse, kinds)
        else:
            found = isinstance(statement, kinds) or any(may_jump(block, kinds) for block in blocks(statement))
        if found:
            return True
    return False


def _always_jumps(statements: list[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If) and not isinstance(last, Guard):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return isinstance(last, _JUMPS)


def guard_jumps(statements: list[ast.stmt]) -> list[ast.stmt]:
    """The same statements, with guards."""
    for position, statement in enumerate(statements):
        done, rest = statements[: position + 1], statements[position + 1 :]
        if isinstance(statement, ast.If) and _always_jumps(statement.body) != _always_jumps(statement.orelse):
            # What follows belongs to the other branch, which saves a second conditional.
            (statement.orelse if _always_jumps(statement.body) else statement.body).extend(rest)
            rest = []
        if isinstance(statement, ast.While):
            _move_assignments_out_of_test(statement)
        for block in blocks(statement):
            block[:] = guard_jumps(block)
        if isinstance(statement, LoopNode | ast.Try) and statement.orelse and may_jump(statement.body):
            statement.orelse = [_guard(statement.orelse, after_loop=isinstance(statement, LoopNode))]
        if not rest:
            return done
        if may_jump([statement]):
            return [*done, _guard(guard_jumps(rest))]
    return statements


def _guard(body: list[ast.stmt], *, after_loop: bool = False) -> Guard:
    guard = at(body[0], Guard(ast.Constant(True), body, []))
    guard.after_loop = after_loop
    return guard


def _move_assignments_out_of_test(loop: ast.While) -> None:
    """A staged loop's test is a graph of its own, so names that it binds would not reach the body."""
    if contains([loop.test], ast.NamedExpr) and not loop.orelse:
        loop.body = [at(loop, ast.If(loop.test, loop.body, [ast.Break()]))]
        loop.test = at(loop, ast.Constant(True))
