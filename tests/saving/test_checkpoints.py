"""Saving and restoring objects."""

import collections
import copy
import gc
import logging

import numpy as np
import pytest

import tensorbrook as tf


def module(**attributes):
    result = tf.Module()
    for name, value in attributes.items():
        setattr(result, name, value)
    return result


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_dtype_comes_back(tmp_path, shape):
    names = [
        "bool",
        "int8",
        "uint16",
        "int64",
        "uint64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
        "complex128",
    ]
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1
    values = {name: tf.cast(numbers, name) for name in names}
    values["string"] = tf.strings.join([tf.as_string(numbers), b"\0\xff" * 100, b"\0"])
    path = tf.train.Checkpoint(**{name: tf.Variable(x) for name, x in values.items()}).write(tmp_path / "é [1]" / "a b")
    fresh = {name: tf.Variable(tf.zeros_like(x)) for name, x in values.items()}
    tf.train.Checkpoint(**fresh).read(path).assert_consumed()
    for name, x in values.items():
        np.testing.assert_array_equal(fresh[name].numpy(), x.numpy(), strict=True)


def test_keys_are_the_shortest_paths(tmp_path):
    shared, pair = tf.Variable(1), collections.namedtuple("Pair", "left right")
    root = module(
        deep=[[shared]], odd={"a/b.c": tf.Variable(2)}, pair=pair(3, tf.Variable(4)), near=shared, data=[1, 2]
    )
    root.itself = root
    keys = [
        key.partition("/.ATTR")[0] for key, _ in tf.train.list_variables(tf.train.Checkpoint(root).save(tmp_path / "c"))
    ]
    assert keys == ["_CHECKPOINTABLE_OBJECT_GRAPH", "near", "odd/a.Sb..c", "pair/right", "save_counter"]
    assert type(root.deep) is list


def test_a_dict_of_variables_needs_string_keys(tmp_path):
    with pytest.raises(ValueError, match=r"'m/d'.*key 3"):
        tf.train.Checkpoint(m=module(d={3: tf.Variable(1)})).write(tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_a_defaultdict_is_not_tracked(tmp_path):
    by_depth = collections.defaultdict(list, {0: [tf.Variable(1)]})
    path = tf.train.Checkpoint(m=module(by_depth=by_depth)).write(tmp_path / "c")
    assert len(tf.train.list_variables(path)) == 1
    with pytest.raises(ValueError, match="must be trackable"):
        tf.train.Checkpoint(by_depth=by_depth)


@pytest.fixture
def saved(tmp_path):
    model = module(w=tf.Variable(1.0), layers=[module(w=tf.Variable(2.0))], extras={"b": tf.Variable([3.0, 4.0])})
    return tf.train.Checkpoint(model=model).write(tmp_path / "c")


def test_what_is_attached_later_is_restored_then(saved, tmp_path):
    model = module(layers=[], extras={})
    tf.train.Checkpoint(model=model).read(saved)
    for file in tmp_path.iterdir():
        file.unlink()
    gc.collect()
    model.w = tf.Variable(0.0)
    assert model.w.numpy() == 1
    model.layers.append(module(w=tf.Variable(0.0)))
    assert tf.function(lambda: model.layers[0].w * 10)() == 20
    early = tf.Variable([0.0, 0.0])
    assert early.numpy().tolist() == [0, 0]
    model.extras["b"] = early
    early.assign_add([1.0, 1.0])
    assert early.numpy().tolist() == [4, 5]


def test_a_variable_made_while_tracing_is_restored(saved):
    model = module()
    tf.train.Checkpoint(model=model).read(saved).expect_partial()

    @tf.function
    def call():
        if not hasattr(model, "w"):
            model.w = tf.Variable(tf.random.normal([]))
        return model.w + 1

    assert call() == 2


def test_a_later_restore_wins_and_a_copy_takes_no_part(saved, tmp_path):
    later = tf.train.Checkpoint(model=module(layers=[module(w=tf.Variable(7.0))])).write(tmp_path / "later")
    model = module(layers=[])
    first = tf.train.Checkpoint(model=model).read(saved).expect_partial()
    twin = copy.deepcopy(model)
    tf.train.Checkpoint(model=model).read(later)
    for target in (model, twin):
        target.layers.append(module(w=tf.Variable(0.0)))
    assert (model.layers[0].w.numpy(), twin.layers[0].w.numpy()) == (7, 0)
    with pytest.raises(AssertionError):
        first.assert_consumed()


def test_the_status_says_what_is_missing(saved, caplog):
    status = tf.train.Checkpoint(model=module(w=tf.Variable(0.0), new=tf.Variable(0))).read(saved)
    status.assert_nontrivial_match()
    with pytest.raises(AssertionError, match="model/new"):
        status.assert_existing_objects_matched()
    with pytest.raises(AssertionError, match="Nothing in the checkpoint"):
        tf.train.Checkpoint(other=tf.Variable(0)).read(saved).expect_partial().assert_nontrivial_match()
    with pytest.raises(AssertionError, match="None"):
        tf.train.Checkpoint().restore(None).assert_consumed()
    with caplog.at_level(logging.WARNING, "tensorflow"):
        del status
        gc.collect()
    assert "model/extras/b" in caplog.text


@pytest.mark.parametrize("wrong", [[0.0], [0, 0]])
def test_a_restore_that_does_not_fit_changes_nothing(saved, wrong):
    model = module(w=tf.Variable(0.0), extras={"b": tf.Variable(wrong)})
    with pytest.raises(ValueError, match=r"extras/b.*float32\[2\]"):
        tf.train.Checkpoint(model=model).read(saved)
    assert model.w.numpy() == 0


def test_tables_generators_and_python_state(tmp_path):
    class Note(tf.train.experimental.PythonState):
        text = b""

        def serialize(self):
            return self.text

        def deserialize(self, string_value):
            self.text = string_value

    def make(seed):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        return tf.train.Checkpoint(table=table, random=tf.random.Generator.from_seed(seed), note=Note())

    before, after = make(1), make(2)
    before.table.insert(["a"], [5])
    before.note.text = b"kept"
    after.restore(before.save(tmp_path / "c")).assert_consumed()
    assert after.table.lookup(tf.constant(["a", "b"])).numpy().tolist() == [5, -1]
    assert after.note.text == b"kept"
    assert after.random.normal([]) == before.random.normal([])


def test_slots_are_restored_when_they_are_made(tmp_path):
    def make():
        return tf.train.Checkpoint(w=tf.Variable(1.0), optimizer=tf.compat.v1.train.AdamOptimizer(0.1))

    def step(state):
        state.optimizer.apply_gradients([(state.w * state.w, state.w)])
        return state.w.numpy()

    before, after = make(), make()
    step(before)
    path = before.write(tmp_path / "c")
    assert "w/.OPTIMIZER_SLOT/optimizer/m/.ATTRIBUTES/VARIABLE_VALUE" in dict(tf.train.list_variables(path))
    status = after.read(path)
    assert step(after) == step(before)
    status.assert_consumed()


def test_the_manager_keeps_the_latest_and_resumes(tmp_path):
    folder, step = tmp_path / "layers=[64,32]", tf.Variable(0)
    manager = tf.train.CheckpointManager(
        tf.train.Checkpoint(step=step), folder, 2, step_counter=step, checkpoint_interval=2
    )
    saves = [manager.save(step.assign_add(1)) for _ in range(6)]
    assert [path and path.rpartition("/")[2] for path in saves] == ["ckpt-1", None, "ckpt-3", None, "ckpt-5", None]
    moved = folder.rename(tmp_path / "moved")
    assert sorted(path.name for path in moved.glob("*.index")) == ["ckpt-3.index", "ckpt-5.index"]
    resumed = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), moved, 2)
    assert resumed.restore_or_initialize() == f"{moved}/ckpt-5"
    assert step.numpy() == 5
    assert next(tf.train.checkpoints_iterator(moved, timeout=0)) == resumed.checkpoints[-1]


def test_the_manager_keeps_one_for_good_now_and_then(tmp_path, monkeypatch):
    clock = iter(range(10**6, 10**7, 1500))
    now = [next(clock)]
    monkeypatch.setattr("time.time", lambda: now[0])
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(), tmp_path, 1, keep_checkpoint_every_n_hours=1)
    for _ in range(8):
        now[0] = next(clock)
        manager.save()
    assert sorted(path.stem for path in tmp_path.glob("*.index")) == ["ckpt-3", "ckpt-6", "ckpt-8"]


def test_a_remote_folder():
    state = tf.train.Checkpoint(w=tf.Variable([1, 2]))
    manager = tf.train.CheckpointManager(state, "memory://runs/[a]", 1)
    for _ in range(2):
        manager.save(7)
    state.w.assign([0, 0])
    state.restore(tf.train.latest_checkpoint("memory://runs/[a]"))
    assert state.w.numpy().tolist() == [1, 2]
    assert tf.io.gfile.listdir("memory://runs/[a]") == ["checkpoint", "ckpt-7.data-00000-of-00001", "ckpt-7.index"]


def test_moving_averages():
    x, ema = tf.Variable(0.0), tf.train.ExponentialMovingAverage(0.75)
    step = tf.function(lambda: ema.apply([x]))
    step()
    x.assign(8.0)
    step()
    assert ema.average(x).numpy() == 2
