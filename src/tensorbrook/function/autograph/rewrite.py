"""Putting hooks around a function's statements. `tf.autograph.to_code` shows the result."""

from __future__ import annotations

import ast
import copy
import itertools
from typing import Any

from tensorbrook.function.autograph.expressions import ExpressionRewriter, can_defer
from tensorbrook.function.autograph.flow import Flow, Usage
from tensorbrook.function.autograph.jumps import Guard, guard_jumps, may_jump
from tensorbrook.function.autograph.syntax import (
    FRAME,
    RUNTIME,
    FunctionNode,
    at,
    call,
    contains,
    last_name,
    load,
    mangled,
    parameters,
    store,
    thunk,
    tuple_of,
    walk,
)

_CONTROL = ast.If | ast.For | ast.While


def rewrite(node: FunctionNode, class_name: str) -> None:
    """Convert a function in place, with the functions defined in it. `class_name` is that of the class around it."""
    positional = [*node.args.posonlyargs, *node.args.args]
    rewriter = _Rewriter(class_name, parameters(node)[0] if class_name and positional else "")
    if isinstance(node, ast.Lambda):
        node.body = rewriter.visit(node.body)
        return
    docstring = node.body[:1] if ast.get_docstring(node, clean=False) is not None else []
    body = node.body[len(docstring) :]
    # A generator could pause inside a branch, and leave its caller tracing into that branch's graph.
    pauses = isinstance(node, ast.AsyncFunctionDef) or contains(body, ast.Yield | ast.YieldFrom)
    node.body = docstring + (rewriter.block(body) if pauses or not contains(body, _CONTROL) else rewriter.framed(body))


class _Rewriter(ExpressionRewriter):
    """For one function's body."""

    def __init__(self, class_name: str, instance: str) -> None:
        self._class_name, self.instance = class_name, instance
        self._usage: dict[ast.stmt, Usage] = {}  # empty where statements are left alone
        self._serials = itertools.count(1)
        self._loops: list[str] = []

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        rewritten = map(self.visit, statements)
        return [new for each in rewritten for new in (each if isinstance(each, list) else [each])]

    def framed(self, body: list[ast.stmt]) -> list[ast.stmt]:
        first, last = body[0], body[-1]
        if may_jump(body) and not isinstance(last, ast.Return):
            body = [*body, at(last, ast.Return(None))]
        body = guard_jumps(body)
        self._usage = Flow(body).usage
        # The lambda is never called. It makes Python keep these variables in cells, which the hooks can reach.
        names = sorted({name for usage in self._usage.values() for name in usage.assigned})
        frame = at(first, store(FRAME, call(f"{RUNTIME}.Frame", thunk(tuple_of(map(load, names))))))
        return [frame, _with(load(FRAME), self.block(body)), at(last, ast.Return(load(f"{FRAME}.result")))]

    # Nested scopes

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        if "do_not_convert" not in map(last_name, node.decorator_list):
            rewrite(node, self._class_name)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        rewrite(node, self._class_name)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        for method in node.body:
            if isinstance(method, ast.FunctionDef):
                _Rewriter(node.name, "").visit(method)
        return node

    # Conditions and loops

    def visit_If(self, node: ast.If) -> Any:
        if node not in self._usage:
            return self.generic_visit(node)
        return self._branches(node, "if_", self.test(node.test))

    def visit_Guard(self, node: Guard) -> Any:
        return self._branches(node, "unless", load(f"{FRAME}.{'cut_short' if node.after_loop else 'skipping'}"))

    def _branches(self, node: ast.If, hook: str, test: ast.expr) -> list[ast.stmt]:
        name = f"{RUNTIME}if{next(self._serials)}"
        start = store(name, call(f"{RUNTIME}.{hook}", load(FRAME), test, self._site(node, [*node.body, *node.orelse])))
        first = ast.If(load(f"{name}.first"), self.block(node.body), [])
        second = call(f"{name}.second")
        middle = ast.If(second, self.block(node.orelse), []) if node.orelse else ast.Expr(second)
        return [at(node, new) for new in (start, first, middle, ast.Expr(call(f"{name}.join")))]

    def visit_For(self, node: ast.For) -> Any:
        if node not in self._usage:
            return self.generic_visit(node)
        name, start = self._loop(node)
        node.iter = at(node, call(f"{name}.over", self.visit(node.iter)))
        return [start, node]

    def visit_While(self, node: ast.While) -> Any:
        if node not in self._usage:
            return self.generic_visit(node)
        deferred = can_defer(node.test)
        name, start = self._loop(node)
        test = self.test(node.test)
        if deferred:
            node.test = at(node, call(f"{name}.again", thunk(test)))
        else:
            node.test = at(node, ast.BoolOp(ast.And(), [call(f"{name}.goes_on"), test]))
        return [start, node]

    def _loop(self, node: ast.For | ast.While) -> tuple[str, ast.stmt]:
        name = f"{RUNTIME}loop{next(self._serials)}"
        arguments = [load(FRAME), self._site(node, node.body, in_loop=True)]
        match node.body[0]:
            case ast.Expr(value=ast.Call() as options) if last_name(options) == "set_loop_options":
                options.func = at(options, load(f"{RUNTIME}.LoopOptions"))
                arguments.append(thunk(options))
                node.body[0] = at(options, ast.Pass())
        self._loops.append(name)
        node.body = self.block(node.body)
        self._loops.pop()
        node.orelse = self.block(node.orelse)
        return name, at(node, store(name, call(f"{RUNTIME}.Loop", *arguments)))

    def _site(self, node: ast.stmt, body: list[ast.stmt], *, in_loop: bool = False) -> ast.expr:
        """A lambda that describes what the statement assigns. It is called only if the statement is staged."""
        usage = self._usage[node]
        names = (tuple(sorted(mangled(name, self._class_name) for name in each)) for each in usage)
        targets = {ast.unparse(x): x for x in walk(body) if _is_field(x) and isinstance(x.ctx, ast.Store)}  # type: ignore[attr-defined]
        fields = [
            self._field(label, copy.deepcopy(target))
            for label, target in sorted(targets.items())
            if not in_loop or not any(isinstance(x, ast.Name) and x.id in usage.assigned for x in ast.walk(target))
        ]
        return thunk(call(f"{RUNTIME}.Site", *names, *([tuple_of(fields)] if fields else [])))

    def _field(self, label: str, target: Any) -> ast.expr:
        if isinstance(target, ast.Attribute):
            owner_and_key = tuple_of([target.value, ast.Constant(mangled(target.attr, self._class_name))])
            return call(f"{RUNTIME}.Attribute", label, thunk(owner_and_key))
        return call(f"{RUNTIME}.Item", label, thunk(tuple_of([target.value, target.slice])))

    # Jumps. Each hook says whether Python can take the jump itself.

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.AST:
        if not self._usage:
            return node
        hook = f"{self._loops[-1]}.{'break_' if isinstance(node, ast.Break) else 'continue_'}"
        return at(node, ast.If(call(hook), [node], []))

    visit_Continue = visit_Break

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if not self._usage:
            return self.generic_visit(node)
        hook = call(f"{FRAME}.return_", node.value and self.visit(node.value))
        return at(node, ast.If(hook, [ast.Return(load(f"{FRAME}.result"))], []))

    # Blocks that see exceptions. The frame first leaves any graph that the exception came out of.

    def visit_With(self, node: ast.With) -> ast.AST:
        unwinds = self._usage and (contains(node.body, _CONTROL) or may_jump(node.body))
        self.generic_visit(node)
        if unwinds:
            node.body = [_with(load(FRAME), node.body)]
        return node

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.AST:
        unwinds = self._usage and (contains([node], _CONTROL) or may_jump([node]))
        self.generic_visit(node)
        if unwinds:
            for block in (node.body, *([*(x.body for x in node.handlers), node.orelse] if node.finalbody else [])):
                block[:] = block and [_with(load(FRAME), block[:])]
            node.finalbody = node.finalbody and [_with(call(f"{FRAME}.finally_"), node.finalbody)]
        return node

    visit_TryStar = visit_Try

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        message = node.msg if node.msg and can_defer(node.msg) else ast.Constant(ast.unparse(node.test))
        node.test = at(node, call(f"{RUNTIME}.assert_", self.test(node.test), thunk(message)))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node


def _with(manager: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return at(body[0], ast.With([ast.withitem(manager)], body))


def _is_field(node: ast.AST) -> bool:
    """Whether `node` is like `a.b[0]` or `a[key]`, and so names the same place whenever it is evaluated."""
    match node:
        case ast.Attribute() | ast.Subscript(slice=ast.Constant() | ast.Name() | ast.UnaryOp(operand=ast.Constant())):
            return isinstance(node.value, ast.Name) or _is_field(node.value)
        case ast.Subscript():
            return _is_field(node.slice) and (isinstance(node.value, ast.Name) or _is_field(node.value))
    return False
