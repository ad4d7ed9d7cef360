"""Each misuse names its cause, shows the user's line, and says how to fix it."""

import traceback

import numpy as np
import pytest

import tensorbrook as tf


def one_sided(n):
    if n > 0:  # here
        y = n
    return y


def two_dtypes(n):
    y = n
    if n > 0:  # here
        y = tf.constant(1.0)
    return y


def missing_return(n):
    if n > 0:  # here
        return n
    return None


def two_functions(n):
    activation = tf.sin
    if n > 0:  # here
        activation = tf.cos
    return activation(1.0)


def vector_condition(n):
    if tf.stack([n, n]) > 0:  # here
        n += 1
    return n


def changing_dtype(n):
    total = 0
    for _ in tf.range(n):  # here
        total = tf.cast(total, tf.float32)
    return total


def changing_shape(n):
    items = tf.zeros([0])
    while tf.size(items) < n:  # here
        items = tf.concat([items, [1.0]], 0)
    return items


def never_assigned(n):
    for i in tf.range(n - n):  # here
        last = i
    return last


def break_from_python_loop(n):
    for i in range(3):  # here
        if n > i:
            break


def break_from_python_while(n):
    pending = [1, 2, 3]
    while pending:  # here
        if n > pending.pop():
            break


def appending(n):
    items = []
    for i in tf.range(n):
        items.append(i + 1)  # here  # noqa: PERF401
    return tf.stack(items)


def filtering(n):
    return [x for x in (n, n) if x > 0]  # here


def indexing_a_list(n):
    return [1, 2, 3][n]  # here


def calling_numpy(n):
    return np.sum(n)  # here


def reading_the_value(n):
    return n.numpy()  # here


def unpacking(n):
    first, _ = tf.range(n)  # here
    return first


def asserting(n):
    assert n < 0, "it must be negative"  # here


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (one_sided, ValueError, "`y` is defined only when the condition is true.*before the `if`"),
        (two_dtypes, TypeError, "`y` is float32 on one path, but int32.*tf.cast"),
        (missing_return, ValueError, r"returned value is int32\[\] on one path, but None"),
        (two_functions, TypeError, "`activation`.*only between tensors"),
        (vector_condition, ValueError, "must be a scalar.*tf.reduce_all"),
        (changing_dtype, TypeError, "`total` is int32 before the loop.*tf.cast"),
        (changing_shape, ValueError, "`items` has shape.*shape_invariants"),
        (never_assigned, tf.errors.InvalidArgumentError, "`last`.*before the loop"),
        (break_from_python_loop, NotImplementedError, "tf.range"),
        (break_from_python_while, NotImplementedError, "runs in Python"),
        (appending, ValueError, "loop's body.*tf.TensorArray"),
        (filtering, tf.errors.OperatorNotAllowedInGraphError, "Python bool.*tf.where"),
        (indexing_a_list, TypeError, "Python number.*tf.gather"),
        (calling_numpy, NotImplementedError, "NumPy"),
        (reading_the_value, AttributeError, "Return it"),
        (unpacking, tf.errors.OperatorNotAllowedInGraphError, "`for` statement"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_error(function, kind, words):
    with pytest.raises(kind, match=words) as caught:
        tf.function(function)(tf.constant(2))
    assert tf.executing_eagerly()
    if function is calling_numpy:  # NumPy's own line is the innermost
        assert "# here" in "".join(traceback.format_exception(caught.value))
    else:
        assert "# here" in str(caught.value)


def test_a_tensor_that_escapes_shows_where_it_was_made():
    escaped = []
    tf.function(lambda x: escaped.append(x + 1))(tf.constant(1))  # here
    for use in (lambda: escaped[0] * 2, tf.function(lambda: escaped[0] * 2)):
        with pytest.raises(TypeError, match=r"(?s)Return it from that function.*# here"):
            use()


def test_tracebacks_have_the_users_lines():
    @tf.function
    def failing(n):
        for _ in tf.range(n):
            if n > 1:
                n += {}["here"]

    with pytest.raises(KeyError) as caught:
        failing(tf.constant(2))
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.name, last.line) == ("failing", 'n += {}["here"]')


def test_assert_statement_is_checked_when_the_graph_runs():
    checked = tf.function(asserting)
    checked(tf.constant(-1))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)negative.*# here"):
        checked(tf.constant(1))
    with pytest.raises(AssertionError):
        checked(1)


def bitcast_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.bitcast(x, tf.float32)
    return tape.gradient(y, x)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("LookupError", bitcast_gradient),
        ("ValueError", lambda x: tf.convert_to_tensor(tf.RaggedTensor.from_tensor(x))),
        ("InvalidArgumentError", lambda x: tf.slice(x, [0, 0], [3, 1])),
        ("InvalidArgumentError", lambda x: tf.transpose(x, [0, 0])),
        ("InvalidArgumentError", lambda x: tf.map_fn(lambda row: row > 0, x)),
        ("InvalidArgumentError", lambda x: tf.TensorArray(tf.int32, 1).write(0, x)),
    ],
)
def test_classes_that_are_the_same_eagerly_and_traced(name, function):
    for run in (function, tf.function(function)):
        with pytest.raises(Exception, match=r"\w") as caught:
            run(tf.ones([2, 2]))
        assert type(caught.value).__name__ == name


def test_adding_a_float_to_integers():
    integers = tf.constant([1, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="int32 and float32"):
        integers + 1.0
    for function in (lambda: 1.0 + integers, lambda: integers * 1.0, tf.function(lambda: integers + 1.0)):
        with pytest.raises(TypeError):
            function()
