"""More of `composed`: the older ops that parse examples, whose keys are lists of scalars or attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.io import csv_fields as csv_fields  # which, like the next two, defines ops that graphs may name
from tensorbrook.lib.io import example_ops, tensors
from tensorbrook.lib.io import files as files
from tensorbrook.lib.io import protos as protos
from tensorbrook.lib.io.parsing import strings
from tensorbrook.lib.summary import serialized as summaries  # noqa: F401
from tensorbrook.ops.comparison import equal
from tensorbrook.ops.reductions import any_
from tensorbrook.ops.strings.elements import encoded

Tensors = list[Tensor]


def _keys(keys: Sequence[Any]) -> Tensor:
    return strings([encoded(key) if isinstance(key, str) else key for key in keys])


def _parse_example(
    serialized: Tensor,
    names: Tensor | None,
    sparse_keys: Sequence[Any],
    dense_keys: Sequence[Any],
    dense_defaults: Tensors,
    *,
    sparse_types: Any,
    dense_shapes: Any,
) -> Sequence[Tensor]:
    operands = serialized, strings(names), _keys(sparse_keys), _keys(dense_keys), strings(None), dense_defaults
    sparse = {"num_sparse": len(sparse_types), "sparse_types": sparse_types}
    return example_ops.parse_example.results(
        *operands, **sparse, dense_shapes=dense_shapes, ragged_value_types=(), ragged_split_types=()
    )


def _parse_single_example(
    serialized: Tensor,
    defaults: Tensors,
    *,
    num_sparse: int,
    sparse_keys: Any,
    dense_keys: Any,
    sparse_types: Any,
    dense_shapes: Any,
) -> Sequence[Tensor]:
    types = {"sparse_types": sparse_types, "dense_shapes": dense_shapes}
    return _parse_example(serialized, None, sparse_keys, dense_keys, defaults, **types)


def _parse_single_sequence_example(
    serialized: Tensor,
    optional_keys: Tensor,
    context_sparse_keys: Sequence[Any],
    context_dense_keys: Sequence[Any],
    feature_list_sparse_keys: Sequence[Any],
    feature_list_dense_keys: Sequence[Any],
    context_dense_defaults: Tensors,
    debug_name: Tensor,
    *,
    context_sparse_types: Any,
    context_dense_shapes: Any,
    feature_list_sparse_types: Any,
    feature_list_dense_types: Any,
    feature_list_dense_shapes: Any,
) -> Sequence[Tensor]:
    context = _keys(context_sparse_keys), _keys(context_dense_keys), strings(None)
    lists = _keys(feature_list_sparse_keys), _keys(feature_list_dense_keys), strings(None)
    are_optional = any_(equal(lists[1][:, None], optional_keys), 1)
    return example_ops.parse_sequence_example.results(
        serialized,
        debug_name,
        *context,
        *lists,
        are_optional,
        context_dense_defaults,
        Ncontext_sparse=len(context_sparse_types),
        Nfeature_list_sparse=len(feature_list_sparse_types),
        Nfeature_list_dense=len(feature_list_dense_types),
        context_sparse_types=context_sparse_types,
        context_dense_shapes=context_dense_shapes,
        feature_list_sparse_types=feature_list_sparse_types,
        feature_list_dense_types=feature_list_dense_types,
        feature_list_dense_shapes=feature_list_dense_shapes,
    )


def _parse_sequence_example(
    serialized: Tensor,
    debug_name: Tensor,
    defaults: Tensors,
    *,
    feature_list_dense_missing_assumed_empty: Any,
    context_sparse_keys: Any,
    context_dense_keys: Any,
    feature_list_sparse_keys: Any,
    feature_list_dense_keys: Any,
    Ncontext_sparse: int,
    Ncontext_dense: int,
    Nfeature_list_sparse: int,
    Nfeature_list_dense: int,
    context_sparse_types: Any,
    context_dense_shapes: Any,
    feature_list_sparse_types: Any,
    feature_list_dense_types: Any,
    feature_list_dense_shapes: Any,
) -> Sequence[Tensor]:
    keys = context_sparse_keys, context_dense_keys, feature_list_sparse_keys, feature_list_dense_keys
    return _parse_single_sequence_example(
        serialized,
        _keys(feature_list_dense_missing_assumed_empty),
        *keys,
        defaults,
        debug_name,
        context_sparse_types=context_sparse_types,
        context_dense_shapes=context_dense_shapes,
        feature_list_sparse_types=feature_list_sparse_types,
        feature_list_dense_types=feature_list_dense_types,
        feature_list_dense_shapes=feature_list_dense_shapes,
    )


COMPOSED_EXAMPLES: dict[str, Callable[..., Any]] = {
    "ParseExample": _parse_example,
    "ParseSequenceExample": _parse_sequence_example,
    "ParseSingleExample": _parse_single_example,
    "ParseSingleSequenceExample": _parse_single_sequence_example,
    "SerializeSparse": tensors.serialize_parts,
}
