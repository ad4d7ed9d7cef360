"""From a code object to its syntax tree, and from a rewritten tree back to a code object that can replace it."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.function.autograph.flow import bound_names
from tensorbrook.function.autograph.syntax import RUNTIME, FunctionNode, walk

_Scope: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda

_TAKES_A_VALUE = frozenset([*dis.hasname, *dis.hasconst, *dis.haslocal, *dis.hasfree, *dis.hascompare])
_TAKES_AN_OPERATOR = frozenset({"BINARY_OP", "IS_OP", "CONTAINS_OP"})
_BOOKKEEPING = frozenset({"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME", "COPY_FREE_VARS", "MAKE_CELL"})


class Definition(NamedTuple):
    """A function's syntax tree, and the functions and classes around it, outermost first."""

    node: FunctionNode
    scopes: tuple[_Scope, ...]
    imports: tuple[str, ...]  # the module's imported names, on which Python compiles method calls differently

    @property
    def class_name(self) -> str:
        """The class whose name goes into private names, if any."""
        return next((scope.name for scope in reversed(self.scopes) if isinstance(scope, ast.ClassDef)), "")


def read_early(function: object) -> None:
    """Read a function's file now, since it may be edited before the function is first traced."""
    if isinstance(function, FunctionType):
        linecache.getlines(function.__code__.co_filename, function.__globals__)


def definition_of(function: FunctionType) -> Definition | None:
    """A copy of the function's definition; or None if there is no source, or it is no longer what was compiled."""
    code = function.__code__
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        for found in _definitions(text).get((code.co_name, code.co_firstlineno), ()):
            if _is_source_of(found, code):
                return found._replace(node=copy.deepcopy(found.node))
        linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    return None


@functools.lru_cache(32)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """Every function in a file, by its name and first line."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it read the file
            module = ast.parse(text)
    except (SyntaxError, ValueError):
        return {}
    imports = tuple(bound_names(node for node in walk([module]) if isinstance(node, ast.alias)) - {"*"})
    found = defaultdict(list)
    pending: list[tuple[ast.AST, tuple[_Scope, ...]]] = [(module, ())]
    while pending:
        node, scopes = pending.pop()
        if isinstance(node, FunctionNode):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found[getattr(node, "name", "<lambda>"), first.lineno].append(Definition(node, scopes, imports))
        body = node.body if isinstance(node, _Scope) else []
        inside = set(map(id, body if isinstance(body, list) else [body]))
        deeper = (*scopes, node) if isinstance(node, _Scope) else scopes
        pending.extend((child, deeper if id(child) in inside else scopes) for child in ast.iter_child_nodes(node))
    return dict(found)


def _is_source_of(definition: Definition, code: CodeType) -> bool:
    """A notebook compiles each statement alone, with no imports beside it."""
    try:
        return any(_agree(definition, each, code) for each in (definition.imports, ()))
    except SyntaxError:
        return False


def _agree(definition: Definition, imports: tuple[str, ...], code: CodeType) -> bool:
    again = compile_like(definition._replace(imports=imports), code)
    if again == code:
        return True
    # Scopes may differ a little from the real ones, and pytest rewrites assert statements.
    asserts = [node for node in ast.walk(definition.node) if isinstance(node, ast.Assert)]
    ignored = {line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    return _parameters(again) == _parameters(code) and set(_marks(again, ignored)) == set(_marks(code, ignored))


def _parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _marks(code: CodeType, ignored: set[int]) -> Iterator[Hashable]:
    """The names, constants and operators that the code uses, and where each expression ends."""
    for step in dis.get_instructions(code):
        at = step.positions
        if isinstance(step.argval, CodeType):
            if step.argval.co_firstlineno not in ignored:
                yield from _marks(step.argval, ignored)
        elif at and at.end_lineno and at.end_lineno not in ignored and step.opname not in _BOOKKEEPING:
            if step.opname == "KW_NAMES":  # `dis` does not look its constant up
                yield code.co_consts[step.arg or 0]
            elif step.opname in _TAKES_AN_OPERATOR or (step.opcode in _TAKES_A_VALUE and step.argval is not None):
                value = step.argval
                yield at.end_lineno, at.end_col_offset, value if isinstance(value, frozenset) else repr(value)
            elif not ignored:
                yield at.end_lineno, at.end_col_offset


def compile_like(definition: Definition, like: CodeType) -> CodeType:
    """Compile the function inside empty copies of its scopes, so that names are found and mangled as in `like`."""
    node = _bare(definition.node)
    free = [name for name in like.co_freevars if name != "__class__"]
    statement: Any = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    for scope in reversed(definition.scopes):
        if isinstance(scope, ast.ClassDef):
            statement = _around(f"class {scope.name}: pass", statement)
        else:
            statement, free = _around(f"def {getattr(scope, 'name', '_')}({', '.join(free)}): pass", statement), []
    wrapper = _around(f"def _({', '.join([RUNTIME, *free])}): pass", statement)
    if hasattr(statement, "name") and statement.name not in free:
        wrapper.body.insert(0, ast.Global([statement.name]))
    module = ast.fix_missing_locations(
        ast.Module([*(ast.Import([ast.alias(name)]) for name in definition.imports), wrapper], [])
    )
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(len(definition.scopes) + 2):
        code = next(inner for inner in code.co_consts if isinstance(inner, CodeType))
    return code.replace(co_qualname=like.co_qualname, co_flags=_flags(code, like))


def _flags(code: CodeType, like: CodeType) -> int:
    nested = 0x10  # CO_NESTED, which the wrapper would otherwise set
    return code.co_flags & ~nested | like.co_flags & nested


def _around(header: str, statement: ast.stmt) -> Any:
    scope: Any = ast.parse(header).body[0]
    scope.body = [statement]
    return scope


def _bare(node: FunctionNode) -> FunctionNode:
    """Less all that runs when the function is defined, which could hold other functions."""

    def plain(parameter: ast.arg | None) -> Any:
        return parameter and ast.copy_location(ast.arg(parameter.arg), parameter)

    node, given = copy.copy(node), node.args
    positional, either, named = (list(map(plain, each)) for each in (given.posonlyargs, given.args, given.kwonlyargs))
    node.args = ast.arguments(
        positional, either, plain(given.vararg), named, [None] * len(named), plain(given.kwarg), []
    )
    if not isinstance(node, ast.Lambda):
        # The first decorator's line is the function's first line.
        marks = [ast.copy_location(ast.Name("_", ast.Load()), first) for first in node.decorator_list[:1]]
        vars(node).update(decorator_list=marks, returns=None, type_params=[])
    return node
