"""`tf.data.Options`. None of them changes a pipeline's elements, whose order here is always deterministic."""

from __future__ import annotations

import copy
import enum
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from tensorbrook.data.plan import Cursor, Plan


class AutoShardPolicy(enum.IntEnum):
    """How a distribution strategy shares a dataset among workers."""

    OFF, AUTO, FILE, DATA, HINT = range(-1, 4)


class ExternalStatePolicy(enum.Enum):
    """What to do about state outside a pipeline when its iterator is saved."""

    WARN, IGNORE, FAIL = range(3)


class AutotuneAlgorithm(enum.Enum):
    """TensorFlow's ways of tuning `AUTOTUNE`."""

    DEFAULT, HILL_CLIMB, GRADIENT_DESCENT, MAX_PARALLELISM, STAGE_BASED = range(5)


class _Group:
    """Typed options, each None or its default until it is set. One whose type is a group starts as an empty one."""

    _types: ClassVar[dict[str, type]]
    _defaults: ClassVar[dict[str, Any]] = {}
    _aliases: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        groups = {name: kind() for name, kind in self._types.items() if issubclass(kind, _Group)}
        vars(self).update(dict.fromkeys(self._types) | self._defaults | groups, _is_frozen=False)

    def __getattr__(self, name: str) -> Any:
        if name in self._aliases:
            return getattr(self, self._aliases[name])
        raise AttributeError(f"{type(self).__name__} has no option `{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise ValueError("A dataset's options cannot be changed. Pass new ones to `with_options`.")
        name = self._aliases.get(name, name)
        if name not in self._types:
            raise AttributeError(f"{type(self).__name__} has no option `{name}`")
        if value is not None and not isinstance(value, self._types[name]):
            raise TypeError(f"The option `{name}` must be of type {self._types[name].__name__}, got {value!r}")
        vars(self)[name] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, x) == getattr(other, x) for x in self._types)

    def _merged(self, other: Self, *, frozen: bool = False) -> Self:
        merged = type(self)()
        for name in self._types:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, _Group):
                vars(merged)[name] = mine._merged(theirs, frozen=frozen)
            else:
                vars(merged)[name] = copy.copy(mine if theirs == self._defaults.get(name) else theirs)
        vars(merged)["_is_frozen"] = frozen
        return merged


class AutotuneOptions(_Group):
    """Options for `AUTOTUNE`."""

    _types: ClassVar[dict[str, type]] = {"enabled": bool, "autotune_algorithm": AutotuneAlgorithm} | dict.fromkeys(
        ["cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"], int
    )


class DistributeOptions(_Group):
    """Options for distribution strategies."""

    _types: ClassVar[dict[str, type]] = {"auto_shard_policy": AutoShardPolicy, "num_devices": int}
    _defaults: ClassVar[dict[str, Any]] = {"auto_shard_policy": AutoShardPolicy.AUTO}


class OptimizationOptions(_Group):
    """Switches for TensorFlow's rewrites."""

    _types: ClassVar[dict[str, type]] = dict.fromkeys(
        [
            *("apply_default_optimizations", "filter_fusion", "filter_parallelization", "inject_prefetch"),
            *("map_and_batch_fusion", "map_and_filter_fusion", "map_fusion", "map_parallelization"),
            *("noop_elimination", "parallel_batch", "seq_interleave_prefetch", "shuffle_and_repeat_fusion"),
        ],
        bool,
    )


class ServiceOptions(_Group):
    """Options for TensorFlow's data service."""

    _types: ClassVar[dict[str, type]] = {"pinned": bool}


class ThreadingOptions(_Group):
    """Options for threads."""

    _types: ClassVar[dict[str, type]] = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


class Options(_Group):
    """Settings for a whole pipeline, given to `Dataset.with_options`."""

    _types: ClassVar[dict[str, type]] = {
        "autotune": AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _aliases: ClassVar[dict[str, str]] = {
        "experimental_deterministic": "deterministic",
        "experimental_threading": "threading",
    }

    def merge(self, options: Options) -> Options:
        """These options, with those that are set in `options` in their place."""
        return self._merged(options)


@dataclass(eq=False)
class WithOptions(Plan):
    """The input, with options."""

    input: Plan
    options: Options

    def cardinality(self) -> int:
        return self.input.cardinality()

    def open(self) -> Cursor:
        return self.input.open()


def options_of(plan: Plan | None) -> Options:
    """All the options of a pipeline, frozen. Those set later win."""
    merged = Options()._merged(Options(), frozen=True)
    for part in reversed(list(plan.walk()) if plan else []):
        if isinstance(part, WithOptions):
            merged = merged._merged(part.options, frozen=True)
    return merged
