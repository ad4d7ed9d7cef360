"""`tf.compat.v1.train.Saver`."""

import pytest

import tensorbrook as tf

v1 = tf.compat.v1


def test_a_graph_resumes_from_its_latest_checkpoint_with_or_without_its_code(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        w, step = v1.get_variable("layer/w", initializer=[1.0, 2]), v1.train.get_or_create_global_step()
        v1.add_to_collection("result", w * v1.placeholder(tf.float32, [], "x"))
        train, saver = [w.assign(2 * w), step.assign_add(1)], v1.train.Saver(max_to_keep=2)
        session.run(v1.global_variables_initializer())
        graph.finalize()
        for _ in range(3):
            session.run(train)
            saver.save(session, tmp_path / "model", step)
        assert sorted(x.name for x in tmp_path.glob("*.meta")) == ["model-2.meta", "model-3.meta"]
        saver.restore(session, saver.last_checkpoints[0])
        assert session.run(w).tolist() == [4, 8]
    latest = tf.train.latest_checkpoint(tmp_path)
    assert tf.train.list_variables(latest) == [("global_step", []), ("layer/w", [2])]
    with tf.Graph().as_default(), v1.Session() as session:
        v1.train.import_meta_graph(f"{latest}.meta", import_scope="old").restore(session, latest)
        assert session.run(v1.get_collection("result")[0], {"old/x:0": 10}).tolist() == [80, 160]


def test_a_restore_that_fails_changes_nothing(tmp_path):
    prefix = v1.train.Saver({"a": tf.Variable(1.0), "b": tf.Variable([[1, 2]])}).save(None, tmp_path / "c")
    a, b = tf.Variable(5.0, name="a"), tf.Variable([0, 0], name="b")
    with pytest.raises(tf.errors.InvalidArgumentError, match="b in"):
        v1.train.Saver([a, b]).restore(None, prefix)
    with pytest.raises(tf.errors.NotFoundError, match="other"):
        v1.train.Saver({"a": a, "other": b}).restore(None, prefix)
    assert a == 5
    v1.train.Saver([a, b], reshape=True).restore(None, prefix)
    assert (a.numpy(), b.numpy().tolist()) == (1, [1, 2])
