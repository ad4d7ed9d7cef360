"""`tf.distribute.Strategy`. The base class has a single replica, and is also the strategy outside every scope."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from tensorbrook.core import nest
from tensorbrook.core.tensor import CPU_DEVICE
from tensorbrook.distribute.values import InputContext, ReduceOp, ValueContext
from tensorbrook.function.autograph.calls import converts_callees
from tensorbrook.lib.math.reductions import reduce_mean, reduce_sum


class Strategy:
    """Runs a function on each replica. One with several replicas overrides this class and `StrategyExtended`."""

    cluster_resolver = None

    def __init__(self, extended: StrategyExtended | None = None) -> None:
        self.extended = extended or StrategyExtended(self)

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas' gradients are summed."""
        return len(self.extended.worker_devices)

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        """A context in which this is the current strategy, and variables are made for all of its replicas."""
        if has_strategy() and get_strategy() is not self:
            raise RuntimeError(f"The scope of {self} cannot be entered inside that of {get_strategy()}")
        with contextlib.nullcontext() if get_strategy() is self else _entered(self, None):
            yield self

    @converts_callees
    def run(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        options: Any = None,
    ) -> Any:
        """Call `fn` on each replica, with that replica's part of any distributed argument."""
        if not isinstance(args, list | tuple):
            raise ValueError(f"`args` must be a list or tuple, got {type(args).__name__}")
        _refuse_options(options)
        with self.scope():
            return self.extended.call_for_each_replica(fn, args, kwargs)

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None = None) -> Any:
        """The sum or mean of `value` over the replicas and, unless it is None, over `axis` too."""
        reduce = reduce_sum if ReduceOp(reduce_op) is ReduceOp.SUM else reduce_mean
        return value if axis is None else nest.map_structure(lambda x: reduce(x, axis), value)

    def gather(self, value: Any, axis: int) -> Any:
        """The replicas' values, joined along `axis`."""
        return value

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """The value of each replica in this process."""
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """A dataset whose batches are split between the replicas."""
        _refuse_options(options)
        return dataset

    def distribute_datasets_from_function(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        """A dataset from which each replica takes whole batches."""
        _refuse_options(options)
        return dataset_fn(InputContext())

    def experimental_distribute_values_from_function(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        """What `value_fn` gives for each replica."""
        return value_fn(ValueContext())

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a copy of a model trains where the model does


def _refuse_options(options: Any) -> None:
    if options is not None:
        raise NotImplementedError("A strategy's `options` are not supported")


class StrategyExtended:
    """The part of a strategy that optimisers and other libraries use."""

    worker_devices: tuple[str, ...] = (CPU_DEVICE,)
    parameter_devices = worker_devices

    def __init__(self, container_strategy: Strategy) -> None:
        self._strategy = container_strategy

    def call_for_each_replica(
        self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Call `fn` in each replica's context."""
        with _entered(self._strategy, ReplicaContext(self._strategy, 0)):
            return fn(*args, **kwargs or {})

    def update(
        self,
        var: Any,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        group: bool = True,
    ) -> Any:
        """Call `fn` with each copy of `var`. Unless `group` is true, each result is a tuple with an item for each."""
        result = fn(var, *args, **kwargs or {})
        return result if group else nest.map_structure(self._strategy.experimental_local_results, result)

    def colocate_vars_with(self, colocate_with_variable: Any) -> contextlib.AbstractContextManager[None]:
        """A context whose new variables have their copies wherever this variable has."""
        return contextlib.nullcontext()

    def reduce_to(self, reduce_op: ReduceOp | str, value: Any, destinations: Any, options: Any = None) -> Any:
        """The sum or mean of `value` over the replicas, wherever `destinations` has copies."""
        _refuse_options(options)
        return self._strategy.reduce(reduce_op, value, None)

    def batch_reduce_to(
        self, reduce_op: ReduceOp | str, value_destination_pairs: Sequence[tuple[Any, Any]], options: Any = None
    ) -> list[Any]:
        """`reduce_to` for each pair."""
        return [self.reduce_to(reduce_op, *pair, options) for pair in value_destination_pairs]

    def _in_multi_worker_mode(self) -> bool:
        return False


class ReplicaContext:
    """One replica, as the function that it runs sees it."""

    def __init__(self, strategy: Strategy, replica_id_in_sync_group: int) -> None:
        self.strategy, self.replica_id_in_sync_group = strategy, replica_id_in_sync_group

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas' gradients are summed."""
        return self.strategy.num_replicas_in_sync

    @converts_callees
    def merge_call(
        self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Wait for every replica to get here, and call `merge_fn(strategy, ...)` once, for all of them."""
        with _entered(self.strategy, None):
            return merge_fn(self.strategy, *args, **kwargs or {})

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        """The sum or mean of `value` over the replicas."""
        return self.strategy.extended.reduce_to(reduce_op, value, value, options)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """The replicas' values, joined along `axis`."""
        _refuse_options(options)
        return self.strategy.gather(value, axis)


class _Mode(NamedTuple):
    strategy: Strategy
    replica: ReplicaContext | None  # None where code runs once for all replicas


_DEFAULT = Strategy()


class _ThreadState(threading.local):
    mode = _Mode(_DEFAULT, ReplicaContext(_DEFAULT, 0))


_local = _ThreadState()


@contextlib.contextmanager
def _entered(strategy: Strategy, replica: ReplicaContext | None) -> Iterator[None]:
    previous, _local.mode = _local.mode, _Mode(strategy, replica)
    try:
        yield
    finally:
        _local.mode = previous


def get_strategy() -> Strategy:
    """The strategy whose scope this is, or the default one."""
    return _local.mode.strategy


def has_strategy() -> bool:
    """Whether this is the scope of a strategy other than the default one."""
    return get_strategy() is not _DEFAULT


def get_replica_context() -> ReplicaContext | None:
    """The replica that runs this code, or None where it runs once for all."""
    return _local.mode.replica


def in_cross_replica_context() -> bool:
    """Whether this code runs once for all replicas."""
    return get_replica_context() is None


def supports_no_merge_call() -> bool:
    """Whether a replica may update variables without meeting the others first."""
    return get_strategy().num_replicas_in_sync == 1


def maybe_merge_call(fn: Callable[..., Any], strategy: Strategy, *args: Any, **kwargs: Any) -> Any:
    """Call `fn(strategy, ...)`, through `merge_call` if the current strategy needs that."""
    replica = get_replica_context()
    if replica is None or supports_no_merge_call():
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)
