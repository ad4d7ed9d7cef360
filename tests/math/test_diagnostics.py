"""The switches of `tf.debugging`, and the small utilities at the top of `tf`."""

import time

import numpy as np
import pytest

import tensorbrook as tf


@pytest.fixture
def checking():
    tf.debugging.enable_check_numerics()
    yield
    tf.debugging.disable_check_numerics()


@pytest.mark.usefixtures("checking")
@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_check_numerics_names_the_op_of_a_bad_gradient(wrap):
    @wrap
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in tf.range(2):
                y = tf.sqrt(y)
        return tape.gradient(y, x)

    assert slope(tf.constant(1.0)) == 0.25
    with pytest.raises(tf.errors.InvalidArgumentError, match="of Sqrt"):
        slope(tf.constant(-1.0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="Inf"):
        slope(tf.constant(0.0))


def test_device_placement_is_logged_only_while_asked(capsys):
    tf.debugging.set_log_device_placement(True)
    tf.add(1, 2)
    tf.debugging.set_log_device_placement(False)
    tf.add(1, 2)
    assert capsys.readouterr().err.count("Executing op AddV2") == 1


def test_the_innermost_creator_comes_first():
    def adding(suffix):
        return lambda make, **arguments: make(**arguments | {"name": arguments["name"] + suffix})

    with tf.variable_creator_scope(adding("a")), tf.variable_creator_scope(adding("b")):
        assert tf.Variable(1.0, name="v").name == "vba:0"
    assert tf.Variable(1.0, name="v").name == "v:0"


def test_device_specs_parse_and_merge():
    spec = tf.DeviceSpec.from_string("/job:ps/gpu:1").make_merged_spec(tf.DeviceSpec(task=2, device_index=0))
    assert spec.to_string() == "/job:ps/task:2/device:GPU:0"
    with pytest.raises(ValueError, match="name looks like"):
        tf.DeviceSpec.from_string("/jobs:ps")


def test_hessians():
    hessians = tf.function(lambda x: tf.hessians(x[0] ** 2 * x[1], x))
    np.testing.assert_array_equal(hessians(tf.constant([3.0, 5.0])), [[[10, 6], [6, 0]]])


def test_a_compiled_timestamp_is_read_at_each_call():
    now = tf.function(tf.timestamp)
    now()
    assert time.time() <= now() <= time.time()


def test_quantized_dtypes_have_names_but_no_tensors():
    assert tf.as_dtype("quint8").is_quantized
    with pytest.raises(NotImplementedError, match="qint8"):
        tf.constant([1], tf.qint8)


def test_print_and_tuple_run_what_they_depend_on(capsys):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        shown = tf.compat.v1.Print(1, [[2, 3]], "seen")
        assert session.run(tf.tuple([tf.constant(4)], [shown])) == [4]
    assert capsys.readouterr().err == "seen [2 3]\n"
