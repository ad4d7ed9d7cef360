"""Which variables each `if` and loop assigns, and which of those are read later."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from tensorbrook.function.autograph.jumps import Guard, may_jump
from tensorbrook.function.autograph.syntax import FunctionNode, LoopNode, parameters, walk

Names: TypeAlias = frozenset[str]

_NONE: Names = frozenset()
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Usage(NamedTuple):
    """What one `if` or loop does to variables. Each later set is part of the first."""

    assigned: Names
    live: Names  # read after the statement
    live_after_jump: Names  # read where a `break`, `continue` or `return` leads; for a loop, in its next iteration
    captured: Names  # by a function defined earlier, which may or may not be called later


class _Exits(NamedTuple):
    """What is live where control can go, other than onwards."""

    anywhere: Names  # globals, and what exception handlers read
    after_break: Names = _NONE
    after_continue: Names = _NONE


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes assign or delete in their own scope."""
    names, private = set(), set[ast.AST]()
    for node in walk(nodes):
        match node:
            case ast.comprehension():
                private.update(ast.walk(node.target))
            case ast.Name(ctx=ast.Store() | ast.Del()) if node not in private:
                names.add(node.id)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(own := getattr(node, "name", None), str):  # definitions, handlers and patterns
                names.add(own)
    return names


def _declared(nodes: Iterable[ast.AST], kinds: tuple[type[ast.Global | ast.Nonlocal], ...]) -> set[str]:
    return {name for node in nodes if isinstance(node, kinds) for name in node.names}


def _free_names(scope: FunctionNode | ast.ClassDef) -> set[str]:
    """The names that a nested scope may take from outside."""
    used = {node.id for node in ast.walk(scope) if isinstance(node, ast.Name)}
    if isinstance(scope, ast.ClassDef):
        return used
    body: list[ast.AST] = [*scope.body] if isinstance(scope.body, list) else [scope.body]
    own = (bound_names(body) | set(parameters(scope))) - _declared(walk(body), (ast.Nonlocal,))
    return (used - own) | {node.id for node in ast.walk(scope.args) if isinstance(node, ast.Name)}


class Flow:
    """Liveness analysis of one function's body. `usage` has an entry for each `if`, guard and loop."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self.usage: dict[ast.stmt, Usage] = {}
        nodes = list(walk(body))
        self._closures = {node: _free_names(node) for node in nodes if isinstance(node, FunctionNode | ast.ClassDef)}
        # Mentioning a nested function counts as calling it.
        self._read_through: dict[str, set[str]] = defaultdict(set)
        self._assigned_through: dict[str, set[str]] = defaultdict(set)
        for scope, free in self._closures.items():
            if not isinstance(scope, ast.Lambda):
                self._read_through[scope.name] |= free
                self._assigned_through[scope.name] |= _declared(walk(scope.body), (ast.Nonlocal,))
        outer = frozenset(_declared(nodes, (ast.Global, ast.Nonlocal)))
        self._block(body, outer, _Exits(outer))

    def _block(self, statements: list[ast.stmt], live: Names, exits: _Exits) -> Names:
        """What is live before the statements, given what is live after them."""
        for statement in reversed(statements):
            live = self._statement(statement, live, exits) | exits.anywhere
        return live

    def _statement(self, node: ast.stmt, live: Names, exits: _Exits) -> Names:
        match node:
            case ast.Break():
                return exits.after_break
            case ast.Continue():
                return exits.after_continue
            case ast.Return() | ast.Raise():
                return self._before([node], _NONE)
            case ast.If():
                jumps = isinstance(node, Guard) or may_jump([node])
                self._note(node, [*node.body, *node.orelse], live, _NONE.union(*exits) if jumps else _NONE)
                first = self._block(node.body, live, exits)
                if isinstance(node, Guard):
                    return first
                return self._before([node.test], first | self._block(node.orelse, live, exits))
            case ast.While() | ast.For() | ast.AsyncFor():
                return self._loop(node, live, exits)
            case ast.With() | ast.AsyncWith():
                return self._before(node.items, self._block(node.body, live, exits))
            case ast.Try() | ast.TryStar():
                return self._try(node, live, exits)
            case ast.Match():
                for case in reversed(node.cases):
                    live = live | self._before([case.pattern, case.guard], self._block(case.body, live, exits))
                return self._before([node.subject], live)
        return self._before([node], live)

    def _loop(self, node: LoopNode, live: Names, exits: _Exits) -> Names:
        test, target = (node.test, None) if isinstance(node, ast.While) else (None, node.target)
        afterwards = head = self._block(node.orelse, live, exits)
        for _ in range(2):  # the second pass sees what one iteration leaves for the next
            body = self._block(node.body, head, exits._replace(after_break=live, after_continue=head))
            head = self._before([test], afterwards | self._before([target], body))
        again = self._before([test, target], body)
        self._note(node, [*node.body, *filter(None, [target])], afterwards | live, again)
        return head if isinstance(node, ast.While) else self._before([node.iter], head)

    def _try(self, node: ast.Try | ast.TryStar, live: Names, exits: _Exits) -> Names:
        exits = exits._replace(anywhere=exits.anywhere | self._block(node.finalbody, _NONE, exits))
        live = self._block(node.finalbody, live, exits)
        caught = (self._before([x.type], self._block(x.body, live, exits) - {x.name}) for x in node.handlers)
        inside = exits._replace(anywhere=exits.anywhere.union(*caught))
        return self._block(node.body, self._block(node.orelse, live, exits), inside)

    def _note(self, node: ast.stmt, parts: list[ast.AST], live: Names, live_after_jump: Names) -> None:
        mentioned = (part.id for part in walk(parts) if isinstance(part, ast.Name))
        assigned = frozenset(bound_names(parts)).union(*(self._assigned_through.get(name, ()) for name in mentioned))
        captured = _NONE.union(*(free for scope, free in self._closures.items() if scope.lineno < node.lineno))
        self.usage[node] = Usage(assigned, assigned & live, assigned & live_after_jump, assigned & captured)

    def _before(self, nodes: Iterable[ast.AST | None], live: Names) -> Names:
        """What is live before some expressions or simple statements."""
        read, written = set[str](), set[str]()
        for node in filter(None, nodes):
            for name, is_write in self._accesses(node):
                if is_write:
                    written.add(name)
                elif name not in written:
                    read.add(name)
        return (live - written) | read

    def _accesses(self, node: ast.AST) -> Iterator[tuple[str, bool]]:
        """Each possible read and each certain write, in order."""
        parts: Iterable[ast.AST] = ast.iter_child_nodes(node)
        match node:
            case ast.Name(ctx=ast.Store()):
                yield node.id, True
            case ast.Name():
                yield from ((name, False) for name in self._with_callees(node.id))
            case ast.AugAssign(target=ast.Name(id=name)):
                yield name, False
                parts = [node.value]
            case ast.Assign():
                parts = [node.value, *node.targets]
            case ast.NamedExpr() | ast.AnnAssign():
                parts = [node.value, node.target] if node.value else []
            case ast.Lambda() | ast.ClassDef():
                yield from ((name, False) for free in _free_names(node) for name in self._with_callees(free))
                parts = []
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                parts = [*node.decorator_list, node.args]
            case ast.BoolOp() | ast.IfExp() | ast.Assert():
                yield from (access for part in parts for access in self._accesses(part) if not access[1])
                parts = []
            case _ if isinstance(node, _COMPREHENSIONS):
                own = {x.id for each in node.generators for x in ast.walk(each.target) if isinstance(x, ast.Name)}
                found = (access for part in parts for access in self._accesses(part))
                yield from ((name, False) for name, is_write in found if not is_write and name not in own)
                parts = [node.generators[0].iter]
        for part in parts:
            yield from self._accesses(part)
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.alias | ast.MatchAs):
            yield from ((name, True) for name in bound_names([node]))

    def _with_callees(self, name: str) -> set[str]:
        found, pending = {name}, [name]
        while pending:
            new = self._read_through.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found
