"""What a traced function's graph shows, and gradients that are registered by name."""

import pytest

import tensorbrook as tf

v1 = tf.compat.v1


def test_nodes_have_tensorflows_names():
    @tf.function
    def f(a):
        return tf.add(tf.nn.relu((a + a) @ a * 2) / 3, tf.constant(1.0))

    graph = f.get_concrete_function(tf.ones([1, 1])).graph
    names = "a add matmul mul/y mul Relu truediv/y truediv Const Add_1 Identity"
    assert [op.name for op in graph.get_operations()] == names.split()
    with tf.Graph().as_default():
        assert [tf.convert_to_tensor(1, name=name).name for name in (None, "x")] == ["Const:0", "x:0"]


def test_a_concrete_functions_graph_is_a_graph():
    weight = tf.Variable(2.0)
    graph = tf.function(lambda x: x * weight).get_concrete_function(tf.TensorSpec([])).graph
    assert isinstance(graph, tf.Graph)
    assert graph.building_function
    assert graph.trainable_variables[0] is weight
    assert graph.captures[0][0] is weight.handle
    assert graph.internal_captures[0] is graph.inputs[1]


def test_inside_function():
    seen = []

    @tf.function
    def f():
        with tf.init_scope():
            seen.append(tf.inside_function())

    f()
    with tf.init_scope():
        seen.append(tf.inside_function())
    with tf.Graph().as_default():
        seen.append(tf.inside_function())
    assert seen == [True, False, False]


@tf.RegisterGradient("SwappedProduct")
def swapped_product(op, dy):
    return dy * op.inputs[0], dy * op.inputs[1] + op.outputs[0]


def gradients(function, *xs):
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
    return tape.gradient(y, xs)


@pytest.mark.parametrize("is_tape_inside", [False, True])
def test_overridden_gradients(is_tape_inside):
    def f(a, b):
        with v1.get_default_graph().gradient_override_map({"Mul": "SwappedProduct", "Round": "Identity"}):
            y = tf.round(a * b)
        return y + a * 100

    run = tf.function(lambda *xs: gradients(f, *xs)) if is_tape_inside else lambda *xs: gradients(tf.function(f), *xs)
    assert list(map(float, run(tf.constant(2.0), tf.constant(3.0)))) == [102, 9]


def test_overridden_gradients_in_a_session():
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = tf.constant(3.0)
        with graph.gradient_override_map({"Sign": "Identity", "Floor": "Absent"}):
            y, z = tf.sign(x), tf.floor(x)
        assert session.run([y, *tf.gradients(y * 2, x)]) == [1, 2]
        with pytest.raises(LookupError, match="Absent"):
            tf.gradients(z, x)


@pytest.mark.parametrize("name", ["SwappedProduct", "Mul"])
def test_a_gradient_is_registered_once(name):
    with pytest.raises(KeyError):
        tf.no_gradient(name)
