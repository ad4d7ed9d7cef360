"""Random ops that are told their place in a Philox stream, as a key and a counter, and the op that moves a place on.

`tf.random.Generator` is made of these, and TensorFlow writes its stateless functions in terms of them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook import prim
from tensorbrook.core import dtypes, shapes, storage
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError, UnimplementedError
from tensorbrook.core.op import Array, Effect, Handle, Indices, Op, Static, op
from tensorbrook.core.shapes import Partial, Shape, TensorType
from tensorbrook.core.storage import Storage
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops import philox, random
from tensorbrook.ops.philox import RESERVED, State, draw, lower_draw
from tensorbrook.ops.resources import element_of
from tensorbrook.prim import Cell, Value

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3


def state_at(key: NDArray, counter: NDArray) -> State:
    """The place that a key and a counter name."""
    return State(int(counter[0]), int(counter[1]), int(key[0]))


def _lower_draw_at(key: Value, counter: Value, shape: Shape, distribution: philox.Distribution, dtype: DType) -> Value:
    state = State(*random.scalars(counter)[:2], *random.scalars(key))
    return lower_draw(state, shape, distribution, dtype, carries=True)


def require_algorithm(alg: Partial) -> None:
    """Refuse any but Philox."""
    if alg == THREEFRY:
        raise UnimplementedError(None, None, "The ThreeFry algorithm is not supported. Use Philox.")
    if alg not in (None, PHILOX, AUTO_SELECT):
        raise OperandError(f"the algorithm must be Philox ({PHILOX}) or automatic ({AUTO_SELECT}), got {alg}")


def require_place(key: TensorType, counter: TensorType, alg: Partial) -> None:
    """Refuse what cannot name a place in a Philox stream."""
    require_algorithm(alg)
    if key.dtype is not dtypes.uint64 or counter.dtype is not dtypes.uint64:
        raise DTypeError(f"`key` and `counter` must be uint64, got {key.dtype.name} and {counter.dtype.name}")
    if not shapes.compatible(key.dims, (1,)) or shapes.with_rank(counter.dims, 1, "`counter`")[0] in (0, 1):
        raise OperandError(f"`key` needs one element and `counter` two, got {key} and {counter}")


@op("StatelessRandomGetKeyCounter")
def key_and_counter(seed: Indices) -> list[Array]:
    """The place at which the stream of a stateless seed starts."""
    position, sequence, key = random.seeded(seed)
    return [np.array([key], np.uint64), np.array([position, sequence], np.uint64)]


@key_and_counter.shape_rule
def key_and_counter_shape(seed: TensorType) -> list[TensorType]:
    random.require_seed(seed)
    return [TensorType(dtypes.uint64, (1,)), TensorType(dtypes.uint64, (2,))]


@key_and_counter.lowering
def lower_key_and_counter(seed: Value) -> list[Value]:
    position, sequence, key = random.lower_seeded(seed)
    return [prim.reshape(key, (1,)), prim.select(prim.equal(prim.iota((2,), 0), 0), position, sequence)]


def _keyed(name: str, distribution: philox.Distribution, allowed: frozenset[DType]) -> Op:
    def keyed_draw(shape: Static, key: Indices, counter: Indices, alg: Static, *, dtype: DType) -> Array:
        """The numbers at a place in a stream."""
        return draw(state_at(key, counter), shape, distribution, dtype)

    defined = op(name)(keyed_draw)

    @defined.shape_rule
    def drawn(shape: Partial, key: TensorType, counter: TensorType, alg: Partial, *, dtype: DType) -> TensorType:
        require_place(key, counter, alg)
        return random.drawn_type(shape, dtype, allowed)

    @defined.lowering
    def lower(shape: Shape, key: Value, counter: Value, alg: int, *, dtype: DType) -> Value:
        return _lower_draw_at(key, counter, shape, distribution, dtype)

    return defined


keyed_uniform = _keyed("StatelessRandomUniformV2", philox.uniform, dtypes.FLOATS)
keyed_normal = _keyed("StatelessRandomNormalV2", philox.normal, dtypes.FLOATS)
keyed_full_int = _keyed("StatelessRandomUniformFullIntV2", philox.bits, random.FULL_INTEGERS)


@op("StatelessTruncatedNormalV2")
def keyed_truncated_normal(shape: Static, key: Indices, counter: Indices, alg: Static, *, dtype: DType) -> Array:
    """Standard normal numbers, less those beyond 2."""
    return random.truncated(state_at(key, counter), shape, dtype)


keyed_truncated_normal.shape_rule(keyed_normal.infer)


@op("StatelessRandomUniformIntV2", random.FULL_INTEGERS)
def keyed_uniform_int(
    shape: Static, key: Indices, counter: Indices, alg: Static, minval: Array, maxval: Array
) -> Array:
    """Integers in [minval, maxval)."""
    return draw(state_at(key, counter), shape, random.between(shape, minval, maxval), dtypes.FROM_NUMPY[minval.dtype])


@keyed_uniform_int.shape_rule
def keyed_integers_shape(
    shape: Partial, key: TensorType, counter: TensorType, alg: Partial, minval: TensorType, maxval: TensorType
) -> TensorType:
    require_place(key, counter, alg)
    shapes.with_rank(minval.dims, 0, "`minval`")
    shapes.with_rank(maxval.dims, 0, "`maxval`")
    return random.drawn_type(shape, minval.dtype, random.FULL_INTEGERS)


@keyed_uniform_int.lowering
def lower_keyed_uniform_int(shape: Shape, key: Value, counter: Value, alg: int, minval: Value, maxval: Value) -> Value:
    return _lower_draw_at(key, counter, shape, random.lower_between(shape, minval, maxval), minval.dtype)


@op("StatelessShuffle")
def keyed_shuffle(value: Array, key: Indices, counter: Indices, alg: Static) -> Array:
    """`value` with its rows in a random order."""
    return value if value.size <= 1 else random.shuffled(state_at(key, counter), value)


@keyed_shuffle.shape_rule
def keyed_shuffle_shape(value: TensorType, key: TensorType, counter: TensorType, alg: Partial) -> TensorType:
    require_place(key, counter, alg)
    return value


keyed_shuffle.no_gradient()


def skip(resource: Storage, numbers: int) -> State:
    """Move a generator past so many numbers, and return where it was."""
    with storage.lock:
        state = State(*resource.array.astype(np.uint64).tolist())
        resource.write(np.array(state.after(numbers * RESERVED % 2**64), np.uint64).astype(np.int64))
    return state


def require_generator(resource: TensorType, alg: Partial) -> None:
    """Refuse a variable that does not hold a `philox.State`."""
    require_algorithm(alg)
    state = element_of(resource)
    if state.dtype is not dtypes.int64 or state.dims != (3,):
        raise OperandError(f"the state of a generator must be int64[3], got {state}")


@op("RngReadAndSkip", effect=Effect.WRITES)
def read_and_skip(resource: Handle, alg: Static, delta: Indices) -> Array:
    """The state of a generator, which then moves past `delta` numbers."""
    return np.array(skip(resource, int(delta)), np.uint64).astype(np.int64)


@read_and_skip.shape_rule
def read_and_skip_shape(resource: TensorType, alg: Partial, delta: TensorType) -> TensorType:
    require_generator(resource, alg)
    shapes.with_rank(delta.dims, 0, "`delta`")
    return TensorType(dtypes.int64, (3,))


@read_and_skip.lowering
def lower_read_and_skip(resource: Cell, alg: int, delta: Value) -> Any:
    before, places = resource.value, prim.iota((3,), 0)
    state = State(*random.scalars(prim.cast(before, dtypes.uint64))).after(prim.cast(delta, dtypes.uint64) * RESERVED)
    after = prim.select(places < 1, state.position, prim.select(places < 2, state.sequence, state.key))
    resource.value = prim.cast(after, dtypes.int64)
    return before


read_and_skip.no_gradient()
