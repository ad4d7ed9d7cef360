"""Nodes of ops that TensorFlow has and we have not. They exist only to be written, never to be run."""

from __future__ import annotations

import copy
import dataclasses
import functools

from tensorbrook.core.graph import SymbolicTensor
from tensorbrook.core.op import Op
from tensorbrook.core.shapes import Dims
from tensorbrook.core.tensor import Tensor
from tensorbrook.trace.builder import current_builder


def applied_as(name: str, like: Tensor, *operands: Tensor, dims: Dims = None) -> Tensor:
    """The result of the op `name` on `operands`. It has the attributes of the node that made `like`, and its type."""
    builder = current_builder()
    assert builder is not None
    assert isinstance(like, SymbolicTensor)
    inputs = tuple(map(builder.capture, operands))
    node = dataclasses.replace(like.node, op=_renamed(like.node.op, name), inputs=inputs, name=name)
    node.outputs = (SymbolicTensor(node, 0, like.type._replace(dims=dims or like.dims)),)
    return builder.append(node)[0]


@functools.cache
def _renamed(op: Op, name: str) -> Op:
    twin = copy.copy(op)
    twin.name, twin.folds = name, False
    return twin
