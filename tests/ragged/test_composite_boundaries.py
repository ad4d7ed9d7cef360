"""Ragged tensors, optionals and users' own types, through functions, conds, loops and gradients."""

import pytest

import tensorbrook as tf
from tensorbrook.core.composite import CompositeTensor

Optional, constant = tf.experimental.Optional, tf.ragged.constant
A = constant([[1.0, 2.0, 3.0], [], [4.0]])
SQUARE = tf.RaggedTensor.from_tensor([[1.0, 2.0], [3.0, 4.0]])
ANY_ROWS = tf.RaggedTensorSpec([None, None])


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x).to_list()


def test_another_number_of_values_needs_no_new_trace():
    double = tf.function(lambda x: x * 2)
    assert [double(x).to_list()[0] for x in (A, A[:, :1])] == [[2, 4, 6], [2]]
    assert double.experimental_get_tracing_count() == 1


def test_the_number_of_rows_relaxes():
    double = tf.function(lambda x: x * 2, reduce_retracing=True)
    assert [len(double(A[:rows]).to_list()) for rows in (1, 2, 3)] == [1, 2, 3]
    assert double.experimental_get_tracing_count() == 2


def test_a_uniform_branch_says_nothing_of_the_other():
    @tf.function
    def pick(flag):
        chosen = SQUARE if flag else A
        return chosen.to_tensor(), tf.cond(flag, lambda: SQUARE, lambda: A).to_tensor()

    assert [x.shape for x in pick(tf.constant(False))] == [(3, 3), (3, 3)]


def test_a_loop_may_make_uniform_rows_ragged():
    def grow(invariant):
        def step(i, x):
            return i + 1, tf.RaggedTensor.from_row_lengths(x.values, [1, 3])

        return tf.while_loop(lambda i, x: i < 1, step, (0, SQUARE), invariant)[1].to_tensor()

    assert tf.function(lambda: grow(None))().numpy().tolist() == [[1, 0, 0], [2, 3, 4]]
    with pytest.raises(ValueError, match="shape_invariants"):
        tf.function(lambda: grow((tf.TensorShape([]), tf.RaggedTensorSpec([2, 2]))))()


def test_gradient_through_loops():
    @tf.function(input_signature=[ANY_ROWS])
    def total(x):
        for _ in tf.range(2):
            x = tf.concat([x, x * 2], 1)
        result = 0.0
        for row in x:
            result += tf.reduce_sum(row)
        return result

    assert gradient(total, A) == [[9, 9, 9], [], [9]]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_gradient_through_map_fn(wrap):
    assert gradient(wrap(lambda x: tf.map_fn(lambda row: row[1:] ** 2, x)), A) == [[0, 4, 6], [], [0]]


def test_custom_gradient_gets_ragged_tensors_whole():
    @tf.custom_gradient
    def double(x, scale):
        return x * scale, lambda dy: (dy * x, None)

    assert gradient(lambda x: double(x, tf.constant(2.0)), A) == A.to_list()


def test_optional_is_chosen_by_a_graph_and_has_a_gradient():
    @tf.function
    def maybe(x, flag):
        return tf.cond(flag, lambda: Optional.from_value({"x": x * 3}), lambda: Optional.empty({"x": ANY_ROWS}))

    assert gradient(lambda x: maybe(x, tf.constant(True)).get_value()["x"], A) == [[3, 3, 3], [], [3]]
    nothing = maybe(A, tf.constant(False))
    assert not nothing.has_value()
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have a value"):
        nothing.get_value()


class Measure(CompositeTensor):
    def __init__(self, amounts, unit):
        self.amounts, self.unit = amounts, unit

    @property
    def _type_spec(self):
        return MeasureSpec(self.amounts.shape, self.unit)


class MeasureSpec(tf.TypeSpec):
    value_type = Measure

    def __init__(self, shape, unit):
        self.shape, self.unit = tf.TensorShape(shape), unit

    def _serialize(self):
        return self.shape, self.unit

    @property
    def _component_specs(self):
        return tf.TensorSpec(self.shape)

    def _to_components(self, value):
        return value.amounts

    def _from_components(self, components):
        return Measure(components, self.unit)


def test_a_users_type_crosses_boundaries():
    @tf.function(input_signature=[MeasureSpec([None], "m")])
    def doubled_past_five(x):
        while x.amounts[0] < 5:
            x = Measure(x.amounts * 2, x.unit)
        return x

    result = doubled_past_five(Measure(tf.ones(2), "m"))
    assert (result.amounts.numpy().tolist(), tf.type_spec_from_value(result)) == ([8, 8], MeasureSpec([2], "m"))


def test_branches_must_agree_on_what_is_static():
    choose = tf.function(lambda flag: Measure(tf.ones(2), "m") if flag else Measure(tf.ones(2), "kg"))
    with pytest.raises(TypeError, match="same type of value"):
        choose(tf.constant(True))
