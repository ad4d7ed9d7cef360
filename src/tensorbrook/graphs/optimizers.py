"""TensorFlow 1's optimisers, and the global step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tensorbrook.control.gradient_tape import GradientTape
from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import Tensor
from tensorbrook.core.trackable import CHECKPOINT, Trackable
from tensorbrook.graphs.defaults import control_dependencies, group, outermost_graph
from tensorbrook.graphs.gradients import gradients
from tensorbrook.graphs.graph import Graph
from tensorbrook.graphs.operation import Operation
from tensorbrook.graphs.scopes import new_variable, trainable_variables
from tensorbrook.graphs.variables import GraphKeys
from tensorbrook.lib.creation import fill, ones_like, zeros
from tensorbrook.lib.indexing import where
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.scopes import name_scope
from tensorbrook.ops.powers import sqrt
from tensorbrook.variables import Variable


def get_global_step(graph: Graph | None = None) -> Variable | None:
    """The variable that counts a graph's training steps, if it has one."""
    return next(iter((graph or outermost_graph()).get_collection(GraphKeys.GLOBAL_STEP)), None)


def create_global_step(graph: Graph | None = None) -> Variable:
    """A new variable to count a graph's training steps."""
    if graph is not None:
        with graph.as_default():
            return create_global_step()
    if get_global_step() is not None:
        raise ValueError("The graph has a global step already")
    with name_scope(""):
        step = new_variable(lambda: zeros([], dtypes.int64), False, None, name="global_step")
    outermost_graph().add_to_collection(GraphKeys.GLOBAL_STEP, step)
    return step


def get_or_create_global_step(graph: Graph | None = None) -> Variable:
    """The variable that counts a graph's training steps, made if need be."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


class Optimizer(Trackable):
    """Computes gradients and applies them. Every update is atomic, whatever `use_locking` says."""

    # How far gradients wait for each other. They all see the variables as they were before the step, whichever it is.
    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2

    def __init__(self, use_locking: bool, name: str) -> None:
        self._name = name
        self._slots: dict[tuple[Any, str], Variable] = {}

    def get_name(self) -> str:
        """The name under which the optimiser makes operations and variables."""
        return self._name

    def variables(self) -> list[Variable]:
        """The optimiser's own state, by name."""
        return sorted(self._slots.values(), key=lambda variable: variable.name)

    def get_slot_names(self) -> list[str]:
        """The kinds of state that are kept for each variable."""
        return sorted({name for owner, name in self._slots if not isinstance(owner, Graph)})

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """The state of this kind for `var`, if there is any."""
        return self._slots.get((var.ref(), name))

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return {name: state for (owner, name), state in self._slots.items() if isinstance(owner, Graph)}

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation | None:
        """One step that lowers `loss`, and then adds 1 to `global_step`."""
        return self.apply_gradients(self.compute_gradients(loss, var_list, grad_loss=grad_loss), global_step, name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """A pair of a gradient, or None, and its variable for each of `var_list`. Eagerly, `loss` is a function.

        The three arguments after `var_list` say where and when TensorFlow computes, on which no result depends.
        """
        if callable(loss):
            with GradientTape() as tape:
                tape.watch([] if var_list is None else var_list)
                value = loss()
            variables = list(tape.watched_variables()) if var_list is None else nest.flatten(var_list)
            return list(zip(tape.gradient(value, variables, grad_loss), variables, strict=True))
        variables = trainable_variables() if var_list is None else nest.flatten(var_list)
        if not variables:
            raise ValueError("There are no variables to optimise")
        return list(zip(gradients(loss, variables, grad_loss), variables, strict=True))

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Any]], global_step: Any = None, name: str | None = None
    ) -> Operation | None:
        """Update each variable by its gradient, and then add 1 to `global_step`."""
        given = list(grads_and_vars)
        pairs = [(g if isinstance(g, IndexedSlices) else convert(g, x.dtype), x) for g, x in given if g is not None]
        if not pairs:
            raise ValueError(f"There is no gradient for any of the variables {[x.name for _, x in given]}")
        with name_scope(name or self._name) as scope:
            with control_dependencies([gradient for gradient, _ in pairs]):  # which read the variables' old values
                updates = self._updates(pairs)
            for _, variable in pairs:
                if variable.constraint is not None:
                    with control_dependencies(updates):
                        updates = [*updates, variable.assign(variable.constraint(variable), read_value=False)]
            if global_step is not None:
                with control_dependencies(updates):
                    updates = [global_step.assign_add(1, read_value=False)]
            return group(updates, name=scope)

    def _updates(self, pairs: Sequence[tuple[Any, Variable]]) -> list[Any]:
        raise NotImplementedError

    def _slot(self, variable: Variable, kind: str, start: float = 0) -> Variable:
        name = f"{variable.name.removesuffix(':0')}/{self._name}"
        return self._state(variable.ref(), kind, name, lambda: fill(variable.shape, convert(start, variable.dtype)))

    def _state(self, owner: Any, kind: str, name: str, initial_value: Any) -> Variable:
        if (owner, kind) not in self._slots:
            with name_scope(""):
                self._slots[owner, kind] = new_variable(initial_value, False, None, name=name)
        return self._slots[owner, kind]


def _setting(value: Any, variable: Variable) -> Tensor:
    value = value() if callable(value) else value
    return convert(cast(convert(value, hint=variable.dtype), variable.dtype))


def _touched(rows: IndexedSlices) -> Tensor:
    return convert(IndexedSlices(ones_like(rows.values), rows.indices, rows.dense_shape)) > 0


class GradientDescentOptimizer(Optimizer):
    """Steps against the gradient."""

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _updates(self, pairs: Sequence[tuple[Any, Variable]]) -> list[Any]:
        return [self._update(gradient, x, _setting(self._learning_rate, x)) for gradient, x in pairs]

    def _update(self, gradient: Any, variable: Variable, rate: Tensor) -> Any:
        if isinstance(gradient, IndexedSlices):
            return variable.scatter_sub(IndexedSlices(gradient.values * rate, gradient.indices))
        return variable.assign_sub(gradient * rate, read_value=False)


class MomentumOptimizer(Optimizer):
    """Steps against a decaying sum of the gradients. A sparse gradient moves only its own rows."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov

    def _updates(self, pairs: Sequence[tuple[Any, Variable]]) -> list[Any]:
        updates = []
        for given, variable in pairs:
            slot, momentum, gradient = (
                self._slot(variable, "momentum"),
                _setting(self._momentum, variable),
                convert(given),
            )
            total = slot * momentum + gradient
            step = (gradient + total * momentum if self._use_nesterov else total) * _setting(
                self._learning_rate, variable
            )
            if isinstance(given, IndexedSlices):
                touched = _touched(given)
                total, step = where(touched, total, slot), where(touched, step, 0)
            updates += [slot.assign(total, read_value=False), variable.assign_sub(step, read_value=False)]
        return updates


class RMSPropOptimizer(Optimizer):
    """Divides the gradient by its recent root mean square or, if `centered`, by its standard deviation."""

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._settings, self._centered = (learning_rate, decay, momentum, epsilon), centered

    def _updates(self, pairs: Sequence[tuple[Any, Variable]]) -> list[Any]:
        return [update for gradient, variable in pairs for update in self._update(gradient, variable)]

    def _update(self, given: Any, variable: Variable) -> list[Any]:
        rate, decay, momentum, epsilon = (_setting(x, variable) for x in self._settings)
        gradient, squares = convert(given), self._slot(variable, "rms", 1)
        spread = squares + (gradient * gradient - squares) * (1 - decay)
        changes = [(squares, spread)]
        if self._centered:
            means = self._slot(variable, "mg")
            mean = means + (gradient - means) * (1 - decay)
            changes, spread = [*changes, (means, mean)], spread - mean * mean
        velocity = self._slot(variable, "momentum")
        step = velocity * momentum + gradient * rate / sqrt(spread + epsilon)
        changes += [(velocity, step), (variable, variable - step)]
        if isinstance(given, IndexedSlices):
            touched = _touched(given)
            changes = [(target, where(touched, value, target)) for target, value in changes]
        with control_dependencies([value for _, value in changes]):
            return [target.assign(value, read_value=False) for target, value in changes]


class AdamOptimizer(Optimizer):
    """Adam, with `epsilon` added after the correction for bias is folded into the rate."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._settings = learning_rate, beta1, beta2, epsilon

    def _updates(self, pairs: Sequence[tuple[Any, Variable]]) -> list[Any]:
        powers = [self._power("beta1_power", self._settings[1]), self._power("beta2_power", self._settings[2])]
        now, updates = [power.read_value() for power in powers], []
        for given, variable in pairs:
            rate, beta1, beta2, epsilon, power1, power2 = (_setting(x, variable) for x in (*self._settings, *now))
            first, second, gradient = self._slot(variable, "m"), self._slot(variable, "v"), convert(given)
            m, v = first + (gradient - first) * (1 - beta1), second + (gradient * gradient - second) * (1 - beta2)
            step = m * (rate * sqrt(1 - power2) / (1 - power1)) / (sqrt(v) + epsilon)
            updates += [first.assign(m, read_value=False), second.assign(v, read_value=False)]
            updates.append(variable.assign_sub(step, read_value=False))
        for power, value, beta in zip(powers, now, self._settings[1:3], strict=True):
            updates.append(power.assign(value * _setting(beta, power), read_value=False))
        return updates

    def _power(self, name: str, beta: Any) -> Variable:
        return self._state(outermost_graph(), name, name, lambda: fill([], beta() if callable(beta) else beta))
