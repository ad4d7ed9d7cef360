"""What the recorded programs leave out: edits, state, and ops that mean the same in a graph as elsewhere."""

import threading

import numpy as np
import pytest

import tensorbrook as tf

v1 = tf.compat.v1


@pytest.fixture
def session():
    with v1.Session(graph=tf.Graph()) as session:
        yield session


def test_an_edit_reaches_a_part_that_has_been_compiled(session):
    x, first, second = v1.placeholder(tf.int32, []), tf.constant(2), tf.constant(5)
    product = first * 3
    y = product + x
    assert [session.run(y, {x: 1}) for _ in range(3)] == [7] * 3
    product.op._update_input(0, second)
    assert session.run(y, {x: 1}) == 16


def test_bad_edits_are_refused(session):
    first = tf.identity(1.0)
    second = tf.identity(first)
    with pytest.raises(tf.errors.InvalidArgumentError, match="int32"):
        first.op._update_input(0, tf.constant(1))
    first.op._update_input(0, second)
    with pytest.raises(tf.errors.InvalidArgumentError, match="cycle"):
        session.run(second)


def test_each_session_has_its_own_variables_and_only_what_is_fetched_runs(session):
    count = tf.Variable(0)
    bump, other = count.assign_add(1), v1.Session()
    for each in (session, other):
        each.run(count.initializer)
    assert [session.run(bump) for _ in range(3)] == [1, 2, 3]
    assert (session.run(count), other.run(count)) == (3, 0)


def test_an_initializer_can_be_run_again_with_a_fed_value(session):
    weights, fed = tf.Variable([1.0, 2.0]), np.float32([3, 4])
    for _ in range(3):
        weights.load(fed)
        session.run(weights.assign_add([1.0, 1.0]))
    assert (weights.eval().tolist(), fed.tolist()) == ([4, 5], [3, 4])


def test_a_called_function_keeps_its_effects_in_order(session):
    total = tf.Variable(1.0)

    @tf.function
    def double_then_add(x):
        total.assign(total * 2)
        total.assign_add(x)
        return x

    y = double_then_add(tf.constant(3.0))
    session.run(total.initializer)
    assert (session.run(y), session.run(total)) == (3, 5)


def test_a_cond_of_operations_can_be_run(session):
    count, wanted = tf.Variable(0), v1.placeholder(tf.bool, [])
    maybe = tf.cond(wanted, lambda: tf.group(count.assign_add(1)), tf.no_op)
    session.run(count.initializer)
    for value in (True, False, True):
        session.run(maybe, {wanted: value})
    assert session.run(count) == 2


def test_consumers_follow_edits(session):
    first, second = tf.constant(1), tf.constant(2)
    total = first + first
    assert (first.consumers(), second.consumers()) == ([total.op], [])
    total.op._update_input(1, second)
    assert second.consumers() == [total.op]


def test_the_variables_of_an_imported_graph_are_shared_by_its_pruned_functions():
    with tf.Graph().as_default() as graph:
        tf.identity(tf.Variable(1, name="count").assign_add(2), name="bumped")
    wrapped = v1.wrap_function(lambda: tf.import_graph_def(graph.as_graph_def(), name=""), [])
    bump = wrapped.prune([], "bumped:0")
    with pytest.raises(tf.errors.FailedPreconditionError):
        bump()
    wrapped.prune([], "count/Assign")()
    assert [int(bump()) for _ in range(3)] == [3, 5, 7]


def test_an_operation_from_print_runs_when_asked(session, capsys):
    operation = tf.print("hello", tf.constant(1))
    assert capsys.readouterr().err == ""
    session.run(operation)
    assert capsys.readouterr().err == "hello 1\n"


def test_equality_is_identity_for_users_but_not_for_gradient_rules(session):
    x = v1.placeholder(tf.float32, [3])
    assert (x == x, x != x + 0) == (True, True)
    [slope] = tf.gradients(tf.reduce_max(x), x)
    assert session.run(slope, {x: [1, 2, 2]}).tolist() == [0, 0.5, 0.5]


def test_a_graph_is_the_default_of_one_thread(session):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(tf.executing_eagerly()))
    thread.start()
    thread.join()
    assert (seen, tf.executing_eagerly()) == ([True], False)


def test_a_long_chain_needs_no_recursion(session):
    x = y = v1.placeholder(tf.int32, [])
    for _ in range(1500):
        y = -y
    assert session.run(y, {x: 1}) == 1


def test_raw_ops_check_their_arguments():
    with pytest.raises(TypeError, match="`transpose_a` must be of the kind bool"):
        tf.raw_ops.MatMul(a=[[1.0]], b=[[1.0]], transpose_a="yes")
    with pytest.raises(TypeError, match="'b'"):
        tf.raw_ops.MatMul(a=[[1.0]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="`y` must have dtype float32"):
        tf.raw_ops.Mul(x=tf.constant(1.0), y=tf.constant(1))
    with pytest.raises(NotImplementedError, match="Truncate"):
        tf.raw_ops.Cast(x=1.0, DstT=tf.half, Truncate=True)
    with pytest.raises(AttributeError, match="compatibility"):
        tf.raw_ops.Unheard  # noqa: B018
    assert tf.raw_ops.Mul(x=2, y=tf.constant(1.5, tf.float64)).numpy() == 3


def test_a_name_belongs_to_the_result_of_a_function_of_several_ops(session):
    tf.random.normal([], 100.0, 0.0, name="drawn")
    tf.nn.l2_loss([2.0], "loss")
    assert session.run(["drawn:0", "loss:0"]) == [100, 2]
