"""A mistake in a loop or a branch is reported with the user's line, and with what to do about it."""

import pytest

import tensorbrook as tf
from tensorbrook.core.op import Array, op


@op("MagnitudeWithNoGradient")
def magnitude(x: "Array") -> "Array":
    return abs(x)


magnitude.shape_rule(lambda x: x)


def looping(step):
    return lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, step(y)), (0, x))


def choosing(other):
    return lambda x: tf.cond(x[0] > 0, lambda: x, lambda: other(x))


def leaking(x):
    inside = []
    tf.cond(x[0] > 0, lambda: inside.append(x + 1), lambda: None)
    return inside[0] * 2


def through_an_op_with_no_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        _, y = looping(magnitude)(x)
    return tape.gradient(y, x)


MISTAKES = [
    (looping(lambda y: tf.cast(y, tf.int32)), TypeError, r"`loop_vars\[1\]` is float32 before.*int32.*tf.cast"),
    (looping(lambda y: tf.tile(y, [2])), ValueError, r"\[2\] before.*\[4\].*TensorShape\(\[None\]\).*shape_invariants"),
    (looping(lambda y: (y, y)), ValueError, "must keep its structure"),
    (looping(lambda y: None), ValueError, "Make it a tensor in both places"),
    (lambda x: tf.while_loop(lambda y: y > 0, lambda y: [y], [x]), ValueError, "must be a scalar.*tf.reduce_all"),
    (choosing(tf.size), TypeError, "float32 in the true branch, but int32 in the false.*tf.cast"),
    (choosing(lambda x: [x, x]), TypeError, "Make every branch give the same structure"),
    (choosing(lambda x: None), ValueError, "Make every branch give the same structure"),
    (leaking, ValueError, "cannot be used outside"),
    (through_an_op_with_no_gradient, LookupError, "has no gradient.*tf.custom_gradient"),
    (lambda x: tf.map_fn(tf.size, x), tf.errors.InvalidArgumentError, "fn_output_signature"),
]


@pytest.mark.parametrize(("function", "kind", "advice"), MISTAKES)
def test_a_mistake_is_located_and_explained(function, kind, advice):
    with pytest.raises(kind, match=advice) as raised:
        tf.function(function, autograph=False)(tf.ones(2))
    assert __file__ in str(raised.value)


def test_an_op_with_no_gradient_is_harmless_where_none_is_asked_for():
    @tf.function
    def gradient(x, other):
        with tf.GradientTape() as tape:
            tape.watch([x, other])
            _, y = looping(lambda y: y * magnitude(other))(x)
        return tape.gradient(y, x)

    assert gradient(tf.constant(1.0), tf.constant(-2.0)) == 8
