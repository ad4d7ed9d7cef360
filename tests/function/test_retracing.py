"""When a function is traced again, and what its traces accept."""

import copy
import gc
import weakref

import numpy as np
import pytest

import tensorbrook as tf


def counts(function, *calls):
    found = []
    for arguments in calls:
        function(*arguments)
        found.append(function.experimental_get_tracing_count())
    return found


class Scale(tf.Module):
    factor = None

    @tf.function
    def __call__(self, x):
        if self.factor is None:
            self.factor = tf.Variable(x * 2)
        return self.factor * x


def test_python_values_count_by_type_and_value():
    values = [1, 1, 1.0, True, "1", None, 0.0, -0.0, float("nan"), float("nan")]
    assert counts(tf.function(lambda x: None), *([x] for x in values)) == [1, 1, 2, 3, 4, 5, 6, 7, 8, 8]


def test_reduce_retracing_widens_shapes():
    seen = []
    function = tf.function(lambda x: seen.append(str(x.shape)), reduce_retracing=True)
    assert counts(function, *([tf.ones(shape)] for shape in ([1, 2], [2, 2], [3, 2], [3, 3], [4]))) == [1, 2, 2, 3, 4]
    assert seen == ["(1, 2)", "(None, 2)", "(None, None)", "<unknown>"]


def test_explain_names_the_argument():
    function = tf.function(lambda batch, training: batch["x"])
    function({"x": tf.ones(2)}, True)
    function({"x": tf.ones(3)}, True)
    function({"x": tf.ones(3)}, False)
    assert "`batch['x']` was float32[2] and is float32[3]" in function.explain()
    assert "`training` was True and is False (against trace 2)" in function.explain()


def test_repeated_calls_keep_their_arguments_apart():
    subtract, one, five = tf.function(lambda a, b: a - b), tf.constant(1), tf.constant(5)
    results = [subtract(one, one), subtract(five, one), subtract(b=one, a=one), subtract(b=five, a=one)]
    assert [int(x) for x in [*results, subtract(b=one, a=five), subtract(np.int32(7), one)]] == [0, 4, 0, -4, 4, 6]


def test_arrays_are_checked_against_the_signature_on_every_call():
    double = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec([None, 2])])
    for array in (np.ones((1, 2), "f"), np.ones((1, 2), "f"), np.ones((1, 2)), np.ones((1, 2)), np.ones((3, 2), "f")):
        assert double(array).dtype is tf.float32
    with pytest.raises(TypeError, match="`x` must match"):
        double(np.ones((1, 3), "f"))


def test_variables_of_one_type_share_a_trace():
    bump, first, second = tf.function(lambda v: v.assign_add(1)), tf.Variable(1), tf.Variable(10)
    assert counts(bump, [first], [second], [first]) == [1, 1, 1]
    assert (int(first), int(second)) == (3, 11)


def test_each_instance_makes_its_variables_on_its_first_call():
    a, b = Scale(), Scale()
    assert [float(y) for y in (a(tf.constant(1.0)), b(tf.constant(3.0)), a(tf.constant(5.0)))] == [2, 18, 10]
    assert float(copy.deepcopy(a)(tf.constant(4.0))) == 8


def test_variables_after_the_first_call_are_refused():
    with pytest.raises(ValueError, match="only once"):
        tf.function(lambda: tf.Variable(1.0))()


def test_traces_do_not_keep_a_model_alive():
    apply, model = tf.function(lambda model, x: model(x)), Scale()
    assert counts(apply, [model, tf.ones(1)], [model, tf.ones(1)]) == [1, 1]
    references = [weakref.ref(model), weakref.ref(model.factor)]
    del model
    gc.collect()
    gc.collect()  # the traces go with the model, and the variable with the traces
    assert [reference() for reference in references] == [None, None]


def test_concrete_function_outlives_an_object_argument():
    concrete = tf.function(lambda model, x: model(x)).get_concrete_function(Scale(), tf.ones(1))
    gc.collect()
    assert concrete(x=tf.constant([3.0])).numpy().tolist() == [6]


def test_unhashable_argument_is_named():
    with pytest.raises(TypeError, match="`options` holds a set"):
        tf.function(lambda options: 1)({1})


def test_trace_type_decides_for_its_object():
    class Kind(tf.types.experimental.TraceType):
        def __init__(self, fruit):
            self.fruit = fruit

        def is_subtype_of(self, other):
            return self == other

        def most_specific_common_supertype(self, others):
            return None

        def placeholder_value(self, placeholder_context):
            return self.fruit

        def __eq__(self, other):
            return self.fruit.size == other.fruit.size

        def __hash__(self):
            return self.fruit.size

    class Fruit:
        def __init__(self, size):
            self.size = size

        def __tf_tracing_type__(self, context):
            return Kind(self)

    assert counts(tf.function(lambda fruit: fruit.size), [Fruit(1)], [Fruit(1)], [Fruit(2)]) == [1, 1, 2]


def test_concrete_function_describes_itself():
    concrete = tf.function(lambda x, k: {"y": x * k}).get_concrete_function(tf.TensorSpec([None]), 2.0)
    assert concrete.structured_input_signature == ((tf.TensorSpec([None], name="x"), 2.0), {})
    assert concrete.structured_outputs["y"].shape.as_list() == [None]
    assert [x.name for x in (*concrete.inputs, *concrete.outputs)] == ["x:0", "Identity:0"]
    assert concrete.pretty_printed_signature().splitlines() == [
        "Input Parameters:",
        "  x (POSITIONAL_OR_KEYWORD): TensorSpec(shape=(None,), dtype=tf.float32, name=None)",
        "  k (POSITIONAL_OR_KEYWORD): Literal[2.0]",
        "Output Type:",
        "  Dict[['y', TensorSpec(shape=(None,), dtype=tf.float32, name=None)]]",
        "Captures:",
        "  None",
    ]


def test_init_scope_runs_once_while_tracing():
    runs = tf.Variable(0)

    @tf.function
    def function():
        with tf.init_scope():
            runs.assign_add(1)
        return runs + 0

    assert [int(function()), int(function())] == [1, 1]


def test_run_functions_eagerly():
    function = tf.function(lambda x: x.numpy())
    tf.config.run_functions_eagerly(True)
    try:
        assert function(tf.constant(3)) == 3
    finally:
        tf.config.run_functions_eagerly(False)


def test_static_values_follow_partly_known_shapes():
    def check(x):
        shape = tf.shape(x)
        assert tf.get_static_value(shape[0]) is None
        assert tf.get_static_value(shape[1] * 2) == 6
        assert tf.get_static_value(shape, partial=True).tolist() == [None, 3]
        return tf.zeros(tf.concat([shape[::-1], [5]], 0))

    assert tf.function(check).get_concrete_function(tf.TensorSpec([None, 3])).output_shapes.as_list() == [3, None, 5]


def test_frequent_retracing_gets_one_warning(caplog):
    seldom, often = tf.function(lambda x: x), tf.function(lambda number: number)
    for at in range(30):
        seldom(at // 4)
        often(at % 8)
    assert len(caplog.messages) == 1
    assert "5 of the last 5 calls" in caplog.messages[0]
    assert "number" in caplog.messages[0]
