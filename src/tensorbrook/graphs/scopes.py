"""TensorFlow 1's ways to make, share, list and initialise variables."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.tensor_shape import TensorShape
from tensorbrook.graphs.defaults import executing_eagerly_outside_functions, get_collection, group, outermost_graph
from tensorbrook.graphs.initializers import glorot_uniform_initializer
from tensorbrook.graphs.operation import Operation
from tensorbrook.graphs.variables import GraphKeys, GraphVariable
from tensorbrook.lib.creation import zeros
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops.sessions import var_is_initialized
from tensorbrook.trace.builder import current_builder
from tensorbrook.variables import Variable


class _Reuse(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _Reuse.AUTO_REUSE


@dataclasses.dataclass
class VariableScope:
    """The prefix and the defaults for `get_variable`."""

    reuse: bool | _Reuse = False
    name: str = ""
    initializer: Any = None
    regularizer: Callable[[Any], Tensor | None] | None = None
    dtype: DType = dtypes.float32
    original_name_scope: str = ""

    def reuse_variables(self) -> None:
        """From now on, find variables instead of making them."""
        self.reuse = True


@dataclasses.dataclass
class _Store:
    scope: VariableScope = dataclasses.field(default_factory=VariableScope)
    opened: set[str] = dataclasses.field(default_factory=set)
    variables: dict[str, Variable] = dataclasses.field(default_factory=dict)
    templates: list[dict[str, Variable]] = dataclasses.field(default_factory=list)  # the variables of those running


def _store() -> _Store:
    stores = outermost_graph().get_collection_ref(_Store)
    if not stores:
        stores.append(_Store())
    store: _Store = stores[0]
    return store


def get_variable_scope() -> VariableScope:
    """The innermost variable scope."""
    return _store().scope


@contextlib.contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    *,
    reuse: bool | _Reuse | None = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """A context that prefixes the names that `get_variable` is given, and says whether it makes or finds variables."""
    _check_resource(use_resource)
    store = _store()
    outer = store.scope
    if isinstance(name_or_scope, VariableScope):
        scope = dataclasses.replace(name_or_scope)
    elif name_or_scope is not None:
        scope = dataclasses.replace(outer, name=_joined(outer.name, name_or_scope))
    elif default_name is not None:
        scope = dataclasses.replace(outer, name=_unopened(_joined(outer.name, default_name), store.opened))
    else:
        raise TypeError("A variable scope needs a name or a `default_name`")
    scope.reuse = reuse or scope.reuse
    scope.initializer = scope.initializer if initializer is None else initializer
    scope.regularizer = regularizer or scope.regularizer
    scope.dtype = scope.dtype if dtype is None else dtypes.as_dtype(dtype)
    own_name = name_or_scope if isinstance(name_or_scope, str) else scope.name.rpartition("/")[2]
    with name_scope(own_name) if own_name and auxiliary_name_scope else contextlib.nullcontext("") as names:
        if not isinstance(name_or_scope, VariableScope):
            scope.original_name_scope = names
        store.scope = scope
        store.opened.add(scope.name)
        try:
            yield scope
        finally:  # Entering the scope again must give the same default names inside it, or nothing could be reused.
            store.scope = outer
            store.opened = {name for name in store.opened if not name.startswith(f"{scope.name}/")}


@contextlib.contextmanager
def sharing_variables(made: dict[str, Variable]) -> Iterator[None]:
    """A context in which `get_variable` shares even outside a graph, and adds the variables that it makes to `made`."""
    store = _store()
    store.variables.update(made)
    store.templates.append(made)
    try:
        yield
    finally:
        store.templates.pop()


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}/{name}" if prefix and name else prefix or name


def _unopened(name: str, opened: set[str]) -> str:
    unique, number = name, 1
    while unique in opened:
        unique, number = f"{name}_{number}", number + 1
    return unique


def _check_resource(use_resource: bool | None) -> None:
    if use_resource is False:
        raise NotImplementedError("Every variable is a resource variable, so `use_resource` cannot be false")


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: list[str] | None = None,
    *,
    use_resource: bool | None = None,
    constraint: Callable[[Tensor], Tensor] | None = None,
) -> Variable:
    """A new variable, or the one of this name if the variable scope reuses. Outside a graph it is always new."""
    _check_resource(use_resource)
    store, dims = _store(), TensorShape(shape).as_dims
    scope, is_shared = store.scope, current_builder() is not None or bool(store.templates)
    name, asked = _joined(scope.name, name), None if dtype is None else dtypes.as_dtype(dtype)
    if is_shared and name in store.variables:
        found = store.variables[name]
        if not scope.reuse:
            raise ValueError(f"The variable {name} exists already. To share it, give its variable scope reuse=True.")
        if not shapes.compatible(dims, found.shape.as_dims) or asked not in (None, found.dtype):
            raise ValueError(f"Cannot share {found!r} as a variable of shape {TensorShape(shape)} and dtype {asked}")
        return found
    if is_shared and scope.reuse is True:
        raise ValueError(f"The variable {name} does not exist. To make it if need be, use reuse=AUTO_REUSE.")
    value = _initial_value(name, scope.initializer if initializer is None else initializer, dims, asked or scope.dtype)
    with name_scope(""):
        variable = new_variable(value, trainable, collections, name=name, dtype=asked, constraint=constraint)
    if is_shared:
        for variables in (store.variables, *store.templates):
            variables[name] = variable
        if (regularizer := regularizer or scope.regularizer) and (loss := regularizer(variable)) is not None:
            outermost_graph().add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _initial_value(name: str, initializer: Any, dims: shapes.Dims, dtype: DType) -> Any:
    if initializer is not None and not callable(initializer):
        if dims is not None:
            raise ValueError(f"The initializer of {name} is a value, which has its own shape, so give no `shape`")
        return initializer
    if initializer is not None and dims is None:
        return initializer
    if not shapes.is_known(dims):
        raise ValueError(f"The shape of the new variable {name} must be fully known, got {shapes.show(dims)}")
    make = initializer() if isinstance(initializer, type) else initializer
    return lambda: (make or (glorot_uniform_initializer() if dtype.is_floating else zeros))(list(dims), dtype=dtype)


def new_variable(value: Any, trainable: bool | None, collections: list[str] | None, **options: Any) -> Variable:
    """A variable, in the given collections if it is made for a graph."""
    if not executing_eagerly_outside_functions():
        return GraphVariable(value, trainable, collections=collections, **options)
    variable = Variable(value, trainable, **options)
    if (graph := outermost_graph()).building_function:
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * variable.trainable, variable)
    return variable


class _AnyVariable(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Variable)


class VariableV1(metaclass=_AnyVariable):
    """`tf.Variable` with TensorFlow 1's arguments."""

    def __new__(
        cls,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: list[str] | None = None,
        validate_shape: bool = True,
        *,
        use_resource: bool | None = None,
        **options: Any,
    ) -> Any:
        _check_resource(use_resource)
        return new_variable(initial_value, trainable, collections, validate_shape=validate_shape, **options)


def global_variables(scope: str | None = None) -> list[Any]:
    """The default graph's variables, apart from the local ones."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    """The default graph's local variables."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    """The default graph's trainable variables."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def variables_initializer(var_list: Sequence[Any], name: str = "init") -> Operation | None:
    """An operation that initialises these variables."""
    return group([x.initializer for x in var_list if isinstance(x, GraphVariable)], name=name)


def tables_initializer(name: str = "init_all_tables") -> Operation | None:
    """An operation that fills every static table of the default graph."""
    return group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def global_variables_initializer() -> Operation | None:
    """An operation that initialises `global_variables()`."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation | None:
    """An operation that initialises `local_variables()`."""
    return variables_initializer(local_variables())


def is_variable_initialized(variable: Variable) -> Tensor:
    """Whether the variable has been given a value."""
    return var_is_initialized(variable.handle)


def assign(ref: Variable, value: Any, *, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """The value of `ref` once it has been assigned."""
    return convert(ref.assign(value, name=name))


def assign_add(ref: Variable, value: Any, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """The value of `ref` once `value` has been added to it."""
    return convert(ref.assign_add(value, name=name))


def assign_sub(ref: Variable, value: Any, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """The value of `ref` once `value` has been subtracted from it."""
    return convert(ref.assign_sub(value, name=name))
