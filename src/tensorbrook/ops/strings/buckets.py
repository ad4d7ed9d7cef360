"""Ops that hash: strings into buckets, and any rows into fingerprints."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import AnyArray, Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.strings.elements import listed, per_element, shown
from tensorbrook.ops.strings.hashes import farm_hash, murmur_hash, sip_hash


def _check_buckets(num_buckets: int, key: tuple[int, ...] = (0, 0)) -> None:
    if not 0 < num_buckets <= dtypes.int64.max:
        raise OperandError(f"num_buckets must be positive, and fit in int64; got {num_buckets}")
    if len(key) != 2:
        raise OperandError(f"key must be two integers, got {len(key)}")


def _bucketed(hashes: NDArray, num_buckets: int, input: NDArray) -> NDArray:
    buckets: NDArray = hashes - hashes // num_buckets * num_buckets  # NumPy vectorises `//`, but not `%`
    return buckets.view(np.int64).reshape(input.shape)


@per_element("StringToHashBucketFast", dtypes.int64, check=_check_buckets)
def string_to_hash_bucket_fast(input: Array, *, num_buckets: int) -> Array:
    """Each string's FarmHash, modulo `num_buckets`."""
    return _bucketed(farm_hash(listed(input)), num_buckets, input)


@per_element("StringToHashBucketStrong", dtypes.int64, check=_check_buckets)
def string_to_hash_bucket_strong(input: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    """Each string's SipHash under `key`, modulo `num_buckets`."""
    return _bucketed(sip_hash(listed(input), key), num_buckets, input)


@per_element("StringToHashBucket", dtypes.int64, check=_check_buckets)
def string_to_hash_bucket(string_tensor: Array, *, num_buckets: int) -> Array:
    """Each string's MurmurHash, modulo `num_buckets`."""
    return _bucketed(murmur_hash(listed(string_tensor)), num_buckets, string_tensor)


@op("Fingerprint")
def fingerprint(data: Array, method: AnyArray) -> Array:
    """Eight bytes for each row: the FarmHash of its bytes, of its one string, or of its strings' fingerprints."""
    if method.item() != b"farmhash64":
        raise OperandError(f"method must be 'farmhash64', got {shown(method.item())}")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.dtype.hasobject:
        rows = farm_hash(listed(rows)).astype("<u8").reshape(rows.shape)
        if rows.shape[1] == 1:
            return rows.view(np.uint8)
    return farm_hash(list(map(np.ndarray.tobytes, rows))).astype("<u8").reshape(-1, 1).view(np.uint8)


@fingerprint.shape_rule
def fingerprint_shape(data: TensorType, method: TensorType) -> TensorType:
    if method.dtype is not dtypes.string:
        raise DTypeError(f"method must be a string, got {method.dtype.name}")
    shapes.with_rank(method.dims, 0, "method")
    shapes.require_rank_at_least(data.dims, 1, "data")
    return TensorType(dtypes.uint8, (data.dims[0] if data.dims else None, 8))


fingerprint.no_gradient()
