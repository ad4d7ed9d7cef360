"""The parts of layers: biases, normalisation and embeddings."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, to_static
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.indexing import gather
from tensorbrook.lib.math.norms import clip_by_norm
from tensorbrook.lib.naming import names_result
from tensorbrook.ops import activations, arithmetic, casts, filling, joining, powers, reductions, shaping
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import as_tuple


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    """`value` plus a vector along its last axis or, if `data_format` starts with "NC", its second."""
    if data_format is not None and not (data_format.startswith("N") and "C" in (data_format[1:2], data_format[-1])):
        raise ValueError(f"`data_format` must be like N...C or NC..., got {data_format!r}")
    layout = "NCHW" if data_format is not None and data_format.startswith("NC") else "NHWC"
    return activations.bias_add(value, bias, data_format=layout, name=name)


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance along `axes`. They do not depend on `shift`, since the mean itself is subtracted."""
    x = convert(x)
    if x.dtype in dtypes.HALVES:
        mean, variance = moments(casts.cast(x, DstT=dtypes.float32), axes, shift, keepdims, name)
        return casts.cast(mean, DstT=x.dtype), casts.cast(variance, DstT=x.dtype)
    if axes is None:
        axes = filling.range_(0, shaping.rank(x), 1) if x.dims is None else range(len(x.dims))
    axes = to_static(axes)
    mean = reductions.mean(x, axes, keep_dims=True)
    # The variance is flat in the mean, so its gradient needs no second pass through it.
    squares = powers.squared_difference(x, shaping.stop_gradient(mean))
    variance = reductions.mean(squares, axes, keep_dims=bool(keepdims), name=name)
    if keepdims:
        return mean, variance
    if isinstance(axes, Tensor) or not as_tuple(axes):
        return shaping.reshape(mean, shape_of(variance)), variance
    return shaping.squeeze(mean, squeeze_dims=as_tuple(axes)), variance


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    """scale * (x - mean) / sqrt(variance + variance_epsilon) + offset. `scale` and `offset` may be None."""
    x = convert(x)
    factor = powers.rsqrt(convert(variance, hint=x.dtype) + variance_epsilon)
    if scale is not None:
        factor *= scale
    shift = -(factor * mean) if offset is None else offset - factor * mean
    factor, shift = (term if term.dtype is x.dtype else casts.cast(term, DstT=x.dtype) for term in (factor, shift))
    return arithmetic.add(x * factor, shift, name=name)


@overloadable
@names_result
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Tensor:
    """The rows of `params` at `ids`, each scaled down to `max_norm` if given. A list holds consecutive shards."""
    if isinstance(params, list | tuple):
        if not params:
            raise ValueError("`params` must have at least one shard")
        params = params[0] if len(params) == 1 else joining.concat(params, 0)
    ids = convert(ids)
    rows = gather(params, ids, name=name)
    if max_norm is None:
        return rows
    if ids.dims is None or rows.dims is None:
        return convert(clip_by_norm(rows, max_norm, filling.range_(shaping.rank(ids), shaping.rank(rows), 1)))
    return convert(clip_by_norm(rows, max_norm, tuple(range(len(ids.dims), len(rows.dims)))))
