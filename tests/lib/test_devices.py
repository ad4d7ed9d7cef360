"""Naming and listing devices."""

import pytest

import tensorbrook as tf


def test_there_is_one_cpu():
    assert [device.name for device in tf.config.list_physical_devices()] == ["/physical_device:CPU:0"]
    assert tf.config.list_logical_devices("GPU") == []


@pytest.mark.parametrize("name", ["cpu", "/CPU:0", "/device:GPU:1", *tf.config.list_logical_devices()])
def test_ops_run_on_the_cpu(name):
    with tf.device(name):
        assert tf.ones([1]).device.endswith("CPU:0")


def test_a_malformed_name_is_refused():
    with pytest.raises(ValueError, match="fastest"):
        tf.device("fastest")
