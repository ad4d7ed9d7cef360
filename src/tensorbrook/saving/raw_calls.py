"""Applying an op as TensorFlow declares it. `tf.raw_ops` and the reader of graphs both come here."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from tensorbrook.core import nest
from tensorbrook.core.convert import constant
from tensorbrook.core.errors import InvalidArgumentError
from tensorbrook.core.op import REGISTRY
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.seeds import stream_of_seeds
from tensorbrook.saving.composed import COMPOSED
from tensorbrook.saving.op_defs import OpDef, has_stream

# Advice to TensorFlow's runtime, or checks that our ops always make. No result depends on them.
_HINTS = frozenset(
    [
        "allowed_devices",
        "debug_name",
        "grad_a",
        "grad_b",
        "grad_x",
        "grad_y",
        "num_elements",
        "use_cudnn_on_gpu",
        "use_locking",
        "validate_indices",
        "validate_shape",
    ]
)


def is_supported(name: str) -> bool:
    """Whether `call` can apply an op."""
    return (name in COMPOSED or name in REGISTRY) and "PyFunc" not in name  # whose token means nothing here


def call(
    definition: OpDef, inputs: Sequence[Sequence[Tensor]], attrs: Mapping[str, Any], name: str | None = None
) -> list[Tensor]:
    """The flat results, from the tensors of each input and the value of each attribute."""
    composed = COMPOSED.get(definition.name)
    operands = [list(x) if arg.is_list else x[0] for arg, x in zip(definition.inputs, inputs, strict=True)]
    results: Any = NotImplemented
    if definition.name == "Const":
        results = constant(attrs["value"].array, name)
    elif composed is not None:
        keywords = _keywords_of(composed)
        results = composed(*operands, **_taken(definition, attrs, keywords))
    if results is NotImplemented:
        op = REGISTRY[definition.name]
        own = _taken(definition, attrs, [*op.signature.attrs, *("seed", "seed2") * has_stream(op)])
        if has_stream(op):
            operands.insert(0, stream_of_seeds(own.pop("seed"), own.pop("seed2"), op.name))
        results = op.results(*operands, **own, name=name)
    flat: list[Tensor] = [] if results is None else nest.flatten(results)
    wanted = [dtype for arg in definition.outputs for dtype in arg.dtypes(attrs)]
    for result, dtype in zip(flat, wanted, strict=False):
        if dtype is not None and dtype is not result.dtype:
            message = f"{definition.name}: asked for a result of dtype {dtype.name}, but it is {result.dtype.name}"
            raise InvalidArgumentError(None, None, message)
    return flat[: len(wanted)] if composed else flat


@functools.cache
def _keywords_of(composed: Callable[..., Any]) -> list[str]:
    return inspect.getfullargspec(composed).kwonlyargs


def _taken(definition: OpDef, attrs: Mapping[str, Any], keywords: Collection[str]) -> dict[str, Any]:
    """The attributes that an implementation takes. Each of the others must make no difference."""
    harmless = {*keywords, *_HINTS, *definition.inferred, *(arg.dtype for arg in definition.outputs)}
    for key, attr in definition.attrs.items():
        if key not in harmless and attrs[key] != attr.default:
            raise NotImplementedError(f"{definition.name} does not support `{key}` = {attrs[key]!r}")
    return {key: attrs[key] for key in keywords if key in attrs}
