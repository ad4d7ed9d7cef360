"""Small tools for reading and building syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
LoopNode: TypeAlias = ast.For | ast.AsyncFor | ast.While
Node = TypeVar("Node", bound=ast.AST)

RUNTIME = "ag__"  # the hooks; every name that conversion adds starts with this
FRAME = f"{RUNTIME}frame"


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, except the insides of functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, FunctionNode | ast.ClassDef):
            pending.extend(ast.iter_child_nodes(node))


def contains(nodes: Iterable[ast.AST], kinds: Any) -> bool:
    """Whether `walk` finds a node of these kinds."""
    return any(isinstance(node, kinds) for node in walk(nodes))


def blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements directly inside `statement`, in the same scope."""
    if isinstance(statement, FunctionNode | ast.ClassDef):
        return []
    owners = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    return [block for owner in owners for name in ("body", "orelse", "finalbody") if (block := vars(owner).get(name))]


def parameters(node: FunctionNode) -> list[str]:
    """The names of a function's parameters, positional ones first."""
    given = node.args
    return [x.arg for x in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if x]


def mangled(name: str, class_name: str) -> str:
    """What the compiler makes of `name` inside a class."""
    prefix = class_name.lstrip("_")
    return f"_{prefix}{name}" if prefix and name.startswith("__") and not name.endswith("__") else name


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c` or `a.b.c()`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def load(path: str) -> ast.expr:
    """A dotted name."""
    owner, _, name = path.rpartition(".")
    return ast.Attribute(load(owner), name, ast.Load()) if owner else ast.Name(name, ast.Load())


def call(path: str, *arguments: Any) -> ast.Call:
    """A call of a dotted name. Arguments that are not syntax become constants."""
    return ast.Call(load(path), [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments], [])


def tuple_of(items: Iterable[ast.expr]) -> ast.expr:
    """A tuple display."""
    return ast.Tuple(list(items), ast.Load())


def thunk(body: ast.expr) -> ast.expr:
    """`lambda: body`."""
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


def store(name: str, value: ast.expr) -> ast.stmt:
    """`name = value`."""
    return ast.Assign([ast.Name(name, ast.Store())], value)


def at(origin: ast.stmt | ast.expr, node: Node) -> Node:
    """Put `node`, and whatever below it has no place yet, on the first line of `origin`."""
    end = origin.end_col_offset if origin.end_lineno == origin.lineno else origin.col_offset
    place = {"lineno": origin.lineno, "end_lineno": origin.lineno, "col_offset": origin.col_offset}
    pending: list[ast.AST] = [node]
    while pending:
        part = pending.pop()
        if not hasattr(part, "lineno"):
            if "lineno" in part._attributes:
                vars(part).update(place, end_col_offset=end)
            pending.extend(ast.iter_child_nodes(part))
    return node
