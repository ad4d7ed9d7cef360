"""TensorFlow's ops for optimisers and savers that are plain functions of ours. See `composed`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tensorbrook.core import errors
from tensorbrook.core.dtypes import DType
from tensorbrook.core.late import late
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.function.callbacks import py_func
from tensorbrook.lib.strings.elementwise import as_string
from tensorbrook.lib.strings.joining import join
from tensorbrook.ops.resources import assign_add_variable, assign_sub_variable, assign_variable, read_variable
from tensorbrook.saving.checkpoints import bundle


def _updated(variable: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    value = change(read_variable(variable))
    assign_variable.results(variable, value)
    return value


def _averaged(variable: Tensor, value: Tensor, decay: Tensor) -> Tensor:
    return _updated(variable, lambda old: old + (value - old) * (1 - decay))


def _adam(*operands: Tensor, use_nesterov: bool) -> None:
    var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad = operands
    mean, square = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    step = mean * beta1 + (1 - beta1) * grad if use_nesterov else mean
    rate = lr * late.sqrt(1 - beta2_power) / (1 - beta1_power)
    assign_sub_variable.results(var, step * rate / (late.sqrt(square) + epsilon))


def _momentum(var: Tensor, accum: Tensor, lr: Tensor, grad: Tensor, momentum: Tensor, *, use_nesterov: bool) -> None:
    velocity = _updated(accum, lambda old: old * momentum + grad)
    assign_sub_variable.results(var, lr * (grad + velocity * momentum if use_nesterov else velocity))


def _keras_momentum(*operands: Tensor, use_nesterov: bool) -> None:
    var, accum, lr, grad, momentum = operands
    velocity = _updated(accum, lambda old: old * momentum - lr * grad)
    assign_add_variable.results(var, velocity * momentum - lr * grad if use_nesterov else velocity)


def _rms_prop(*operands: Tensor) -> None:
    var, ms, mom, lr, rho, momentum, epsilon, grad = operands
    step = lr * grad / late.sqrt(_averaged(ms, grad * grad, rho) + epsilon)
    assign_sub_variable.results(var, _updated(mom, lambda old: old * momentum + step))


def _adagrad(var: Tensor, accum: Tensor, lr: Tensor, epsilon: Any, grad: Tensor) -> None:
    total = _updated(accum, lambda old: old + grad * grad)
    assign_sub_variable.results(var, lr * grad / (late.sqrt(total) + epsilon))


def _sharded_filename(basename: Tensor, shard: Tensor, num_shards: Tensor) -> Any:
    number, count = (as_string(x, width=5, fill="0") for x in (shard, num_shards))
    return join([basename, "-", number, "-of-", count])


def _part(whole: NDArray, spec: bytes) -> NDArray:
    """A slice is written as the whole shape and then, for each axis, "start,length" or "-": b"4 6 0,2:-"."""
    if not spec:
        return whole
    *shape, spans = spec.split()
    if tuple(map(int, shape)) != whole.shape:
        raise ValueError(f"the checkpoint has shape {whole.shape} for the slice {spec.decode()}")
    bounds = [
        (0, size) if x == b"-" else map(int, x.split(b","))
        for x, size in zip(spans.split(b":"), whole.shape, strict=True)
    ]
    return whole[tuple(slice(start, start + length) for start, length in bounds)]


def _restore(prefix: Tensor, tensor_names: Tensor, shape_and_slices: Tensor, *, dtypes: tuple[DType, ...]) -> Any:
    def read(path: Any, names: NDArray, slices: NDArray) -> list[NDArray]:
        reader = bundle.BundleReader(os.fsdecode(np.asarray(path, object).item()))
        whole = functools.lru_cache(1)(reader.read)
        return [_part(whole(name.decode()), spec) for name, spec in zip(names, slices, strict=True)]

    return list(py_func.results([prefix, tensor_names, shape_and_slices], token=read, Tout=dtypes))


def _save(prefix: Tensor, tensor_names: Tensor, shape_and_slices: Tensor, tensors: list[Tensor]) -> None:
    kinds = [x.dtype.numpy for x in tensors]

    def write(path: bytes, names: NDArray, slices: NDArray, *values: Any) -> None:
        if any(slices):
            raise errors.UnimplementedError(None, None, "SaveV2 cannot write slices of tensors")
        arrays = map(np.asarray, values, kinds)
        bundle.write(os.fsdecode(path), zip(map(bytes.decode, names), arrays, strict=True))

    py_func.results([prefix, tensor_names, shape_and_slices, *tensors], token=write, Tout=())


def _merge(prefixes: Tensor, destination: Tensor, *, delete_old_dirs: bool, allow_missing_files: bool) -> None:
    def merge(paths: Sequence[bytes], target: bytes) -> None:
        sources = [path for path in map(os.fsdecode, paths) if not allow_missing_files or bundle.exists(path)]
        readers = list(map(bundle.BundleReader, sources))
        bundle.write(os.fsdecode(target), ((key, reader.read(key)) for reader in readers for key in reader.keys))
        for source in set(sources) - {os.fsdecode(target)}:
            bundle.remove(source)
            folder = Path(source).parent
            if delete_old_dirs and folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    py_func.results([prefixes, destination], token=merge, Tout=())


COMPOSED_STATE: dict[str, Callable[..., Any]] = {
    "DisableCopyOnRead": lambda resource: None,  # advice on how to store a variable
    "MergeV2Checkpoints": _merge,
    "ResourceApplyAdagrad": lambda var, accum, lr, grad: _adagrad(var, accum, lr, 0, grad),
    "ResourceApplyAdagradV2": _adagrad,
    "ResourceApplyAdam": _adam,
    "ResourceApplyKerasMomentum": _keras_momentum,
    "ResourceApplyMomentum": _momentum,
    "ResourceApplyRMSProp": _rms_prop,
    "RestoreV2": _restore,
    "SaveV2": _save,
    "ShardedFilename": _sharded_filename,
}
