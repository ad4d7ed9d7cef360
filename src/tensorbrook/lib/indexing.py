"""Picking elements of tensors, and replacing them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from tensorbrook.core import dtypes, operators
from tensorbrook.core.convert import convert
from tensorbrook.core.late import late
from tensorbrook.core.op import Op
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import get_static_value, meshgrid, zeros
from tensorbrook.ops import filling, gathering, indexing, joining, scattering, shaping, slicing
from tensorbrook.ops.families import shape_of
from tensorbrook.ops.statics import joined
from tensorbrook.variables import Variable

operators.bind(getitem=indexing.getitem)


def known_int(value: Any, what: str) -> int:
    """An argument that decides the graph's structure, as a Python integer."""
    known = get_static_value(value)
    if known is None:
        raise ValueError(f"`{what}` must be known while tracing, got {value}")
    return operator.index(known)


def _ignores(bad_indices_policy: str) -> bool:
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(f"`bad_indices_policy` must be DEFAULT, ERROR or IGNORE, got {bad_indices_policy!r}")
    return bad_indices_policy == "IGNORE"


def _are_inside(tensor: Tensor, indices: Tensor) -> Tensor:
    """Whether each row of coordinates is within the tensor. The last axis is kept."""
    limits = shaping.shape(tensor, out_type=indices.dtype)[: shape_of(indices)[-1]]
    return late.all_((indices >= 0) & (indices < limits), -1, keep_dims=True)


def _gather_inside(params: Tensor, indices: Tensor, name: str | None) -> Tensor:
    """Coordinates outside `params` give zeros."""
    is_inside = _are_inside(params, indices)
    picked = gathering.gather_nd(params, late.select(is_inside, indices, 0))
    leading = shaping.shape(indices)[:-1]
    spread = joined(leading, filling.ones_like(shaping.shape(picked))[shaping.size(leading) :])
    return late.select(shaping.reshape(is_inside, spread), picked, filling.zeros_like(picked), name=name)


def _scatter_inside(scatter: Op, tensor: Tensor, indices: Tensor, updates: Any, name: str | None) -> Tensor:
    """Updates for coordinates outside `tensor` go to a spare first row."""
    shape = shape_of(tensor)
    first = late.one_hot(0, shape_of(indices)[-1], convert(1, indices.dtype), convert(0, indices.dtype))
    longer = joining.concat([zeros(joined([1], shape[1:]), tensor.dtype), tensor], 0)
    updated = scatter(longer, late.select(_are_inside(tensor, indices), indices + first, 0), updates)
    return shaping.identity(updated[1:], name=name)


def slice_(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of this size that starts at `begin`. A size of -1 takes the rest of its axis."""
    return slicing.slice_(input_, begin, size, name=name)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Variable | None = None,
    name: str | None = None,
) -> Tensor:
    """A subscript, spelled out. With `var`, the result has a method `assign(value)` for that slice of the variable."""
    bounds = begin, end, filling.ones_like(convert(begin, hint=dtypes.int32)) if strides is None else strides
    masks = slicing.Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    result = slicing.strided_slice(input_, *bounds, name=name, **masks._asdict())
    if var is not None:
        result.assign = functools.partial(var._assign_block, bounds, masks)  # type: ignore[attr-defined]
    return result


@overloadable
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices along `axis` at `indices`, which are always validated.

    The first `batch_dims` axes of `params` and `indices` go together, and `axis` defaults to the next one.
    """
    axis, batch_dims = batch_dims if axis is None else axis, operator.index(batch_dims)
    if batch_dims < 0:
        indices = convert(indices)
        if indices.dims is None:
            raise ValueError("A negative `batch_dims` needs indices of known rank")
        batch_dims += len(indices.dims)
    if not isinstance(params, Variable):
        return gathering.gather(params, indices, axis, batch_dims=batch_dims, name=name)
    if batch_dims == 0 and isinstance(axis, int) and axis == 0:
        return params.sparse_read(indices, name)
    return params._part(lambda value: gathering.gather(value, indices, axis, batch_dims=batch_dims, name=name))


@overloadable
def gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Tensor:
    """The slices at the coordinates along the last axis of `indices`, within each batch if there are `batch_dims`."""
    if batch_dims := known_int(batch_dims, "batch_dims"):
        params, indices = convert(params), convert(indices)
        if batch_dims < 0 or (indices.dims is not None and batch_dims >= len(indices.dims)):
            raise ValueError(f"`batch_dims` of {batch_dims} does not suit indices of shape {indices.shape}")
        if params.dims is not None and batch_dims >= len(params.dims):
            raise ValueError(f"`batch_dims` of {batch_dims} does not suit params of shape {params.shape}")
        indices = _with_batch_coordinates(indices, shape_of(params)[:batch_dims], batch_dims)
    if _ignores(bad_indices_policy):
        return _gather_inside(convert(params), convert(indices), name)
    if isinstance(params, Variable):
        return params.gather_nd(indices, name)
    return gathering.gather_nd(params, indices, name=name)


def _with_batch_coordinates(indices: Tensor, batch: Any, batch_dims: int) -> Tensor:
    """Each row of coordinates, after those of its own batch."""
    grids = meshgrid(*(filling.range_(0, batch[at], 1, Tidx=indices.dtype) for at in range(batch_dims)), indexing="ij")
    shape = shape_of(indices)
    ones = late.ones_like(shape[batch_dims:-1]) if indices.dims is None else [1] * len(indices.dims[batch_dims:-1])
    spread = joined(shape[:batch_dims], ones, [batch_dims])
    positions = shaping.reshape(joining.pack(grids, axis=-1), spread)
    return joining.concat(
        [shaping.broadcast_to(positions, joined(batch, shape[batch_dims:-1], [batch_dims])), indices], -1
    )


@overloadable
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    """The slices of `tensor` where `mask`, which covers the axes from `axis` on, is true."""
    return indexing.boolean_mask(convert(tensor), convert(mask), 0 if axis is None else known_int(axis, "axis"), name)


@overloadable
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; or, without those, the coordinates at which it holds."""
    if x is None and y is None:
        return gathering.where(condition, name=name)
    if x is None or y is None:
        raise ValueError("`x` and `y` must both be given, or neither")
    return late.select(condition, x, y, name=name)


def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None) -> Tensor:
    """Zeros of this shape, with each update added at its coordinates."""
    if _ignores(bad_indices_policy):
        updates = convert(updates)
        return _scatter_inside(
            scattering.tensor_scatter_add, zeros(shape, updates.dtype), convert(indices), updates, name
        )
    return scattering.scatter_nd(indices, updates, shape, name=name)


def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    """A copy of `tensor`, with the slices at the coordinates `indices` replaced."""
    return scattering.tensor_scatter_update(tensor, indices, updates, name=name)


def _combining(scatter: Op) -> Callable[..., Tensor]:
    def function(
        tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
    ) -> Tensor:
        if _ignores(bad_indices_policy):
            return _scatter_inside(scatter, convert(tensor), convert(indices), updates, name)
        return scatter(tensor, indices, updates, name=name)

    function.__name__, function.__doc__ = scatter.kernel.__name__.replace("scatter", "scatter_nd"), scatter.__doc__
    return function


tensor_scatter_nd_add = _combining(scattering.tensor_scatter_add)
tensor_scatter_nd_sub = _combining(scattering.tensor_scatter_sub)
tensor_scatter_nd_max = _combining(scattering.tensor_scatter_max)
tensor_scatter_nd_min = _combining(scattering.tensor_scatter_min)


@overloadable
def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the sum of the slices of `data` whose id is i. Slices with negative ids are dropped."""
    return scattering.unsorted_segment_sum(data, segment_ids, num_segments, name=name)
