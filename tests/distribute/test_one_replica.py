import pytest

import tensorbrook as tf

distribute = tf.distribute


def where():
    return distribute.has_strategy(), distribute.in_cross_replica_context()


def test_code_knows_where_it_runs():
    strategy = distribute.OneDeviceStrategy("/cpu:0")
    assert where() == (False, False)
    with strategy.scope():
        assert where() == (True, True)
        assert strategy.run(where) == (True, False)
        assert strategy.run(lambda: distribute.get_replica_context().merge_call(lambda _: where())) == (True, True)
        with pytest.raises(RuntimeError, match="cannot be entered"), distribute.MirroredStrategy().scope():
            pass
    assert where() == (False, False)


def test_a_step_has_its_control_flow_converted_and_its_results_reduced():
    def step(x):
        return x if x[0] > 0 else -x

    strategy = distribute.get_strategy()
    total = tf.function(lambda x: strategy.reduce("sum", strategy.run(step, (x,)), axis=0))
    assert int(total(tf.constant([-1, -2]))) == 3


def test_several_replicas_are_refused():
    with pytest.raises(NotImplementedError, match="single device"):
        distribute.MirroredStrategy(["CPU:0", "CPU:1"])
