"""`tf.experimental.ExtensionType`."""

from collections.abc import Mapping

import pytest

import tensorbrook as tf


class Masked(tf.experimental.ExtensionType):
    values: tf.Tensor
    mask: tf.Tensor
    scale: float = 1.0

    def __validate__(self):
        self.values.shape.assert_is_compatible_with(self.mask.shape)


class Nested(tf.experimental.ExtensionType):
    items: tuple[tf.Tensor, ...]
    named: Mapping[str, Masked]
    extra: tf.Tensor | None = None

    def __init__(self, items):
        self.items, self.named = items, {"one": Masked([1.0], [True])}


def test_it_passes_through_functions_loops_and_branches():
    @tf.function
    def grown(x):
        for _ in tf.range(2):
            x = Masked(x.values * x.scale, x.mask, x.scale)
        return x if x.mask[0] else Masked(-x.values, x.mask, x.scale)

    assert grown(Masked([1.0], [True], 2.0)) == Masked([4.0], [True], 2.0)
    assert grown(Masked([2.0], [False], 2.0)) == Masked([-8.0], [False], 2.0)
    assert grown(Masked([1.0], [True], 3.0)) != Masked([4.0], [True], 3.0)
    assert grown.experimental_get_tracing_count() == 2


def test_nested_fields_and_signatures():
    assert tf.function(lambda x: x)(Nested([1, [2.0]])) == Nested([1, [2.0]])
    spec = Masked.Spec(tf.TensorSpec([None]), tf.TensorSpec([None], tf.bool), 1.0)
    assert tf.function(lambda x: x.values[1], input_signature=[spec])(Masked([1.0, 2.0], [True, True])) == 2


def test_bad_fields():
    with pytest.raises(TypeError, match="`scale` must be"):
        Masked([1.0], [True], "large")
    with pytest.raises(ValueError, match="compatible"):
        Masked([1.0], [True, False])
    with pytest.raises(AttributeError, match="`scale`"):
        Masked([1.0], [True]).scale = 2.0
