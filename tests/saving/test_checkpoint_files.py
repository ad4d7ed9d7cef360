"""The files of a checkpoint: damage, full disks and killed processes."""

import errno
import os
import random
import signal

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.lib.schema import message_class
from tensorbrook.ops import filesystem
from tensorbrook.saving.checkpoints import bundle, table


def state_of(number):
    return tf.train.Checkpoint(a=tf.Variable([number] * 300), b=tf.Variable([str(number)] * 3), c=tf.Variable(number))


def number_in(state):
    (number,) = {*state.a.numpy().tolist(), *map(int, state.b.numpy()), int(state.c)}
    return number


def test_a_table_of_many_blocks(monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_BYTES", 500)
    entries = {f"layer/{i}/kernel".encode(): bytes(i % 40) for i in range(500)}
    assert table.decode_table(table.encode_table(entries)) == entries


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_damage_is_named_and_changes_no_variable(tmp_path, suffix):
    prefix, rng = state_of(1).write(tmp_path / "c"), random.Random(0)
    file = tmp_path / f"c{suffix}"
    whole, refused = file.read_bytes(), 0
    for trial in range(120):
        at, state = rng.randrange(len(whole)), state_of(2)
        file.write_bytes(whole[:at] + (bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]) * (trial % 2))
        try:
            state.read(prefix)
        except tf.errors.DataLossError as error:
            refused += str(file) in str(error) and number_in(state) == 2
        else:  # the padding of the index, and its empty block of metadata, are never read
            assert suffix == ".index"
            assert number_in(state) == 1
            refused += 1
    assert refused == 120


def test_entries_that_lie_are_refused_before_memory_is_taken(tmp_path):
    prefix, rng = state_of(1).write(tmp_path / "c"), random.Random(0)
    entries = table.decode_table((tmp_path / "c.index").read_bytes())
    for _ in range(200):
        key = rng.choice(sorted(entries)[1:])
        entry, number = (
            message_class("BundleEntryProto").FromString(entries[key]),
            rng.choice([-1, 2, 21, 99, 2**31 - 1]),
        )
        field = rng.choice(["dtype", "shard_id", "offset", "size", "shape", "slices"])
        if field == "shape":
            entry.shape.dim.add(size=number << 30)
        elif field == "slices":
            entry.slices.add(extent=[{"start": number}])
        else:
            setattr(entry, field, number)
        (tmp_path / "c.index").write_bytes(table.encode_table(entries | {key: entry.SerializeToString()}))
        with pytest.raises(tf.errors.OpError):
            tf.train.load_variable(prefix, key.decode())


def test_names_and_slices_as_tensorflow_1_stores_them(tmp_path):
    whole, prefix = np.arange(400, dtype=np.float32).reshape(200, 2), str(tmp_path / "c")
    bundle.write(prefix, [("top", whole[:70]), ("rest", whole[70:]), ("bias", np.float32([1]))])
    entries = table.decode_table((tmp_path / "c.index").read_bytes())
    parts = [{"extent": [{"start": start, "length": length}, {}]} for start, length in ((0, 70), (70, 130))]
    entry = message_class("BundleEntryProto")(dtype=1, shape={"dim": [{"size": 200}, {"size": 2}]}, slices=parts)
    entries[b"w"] = entry.SerializeToString()
    entries[b"\0w\0\1\1\2\x80\xc0\x46\x80\x7f"] = entries.pop(b"top")
    entries[b"\0w\0\1\1\2\xc0\x46\xc0\x82\x80\x7f"] = entries.pop(b"rest")
    (tmp_path / "c.index").write_bytes(table.encode_table(entries))
    variables = [tf.Variable(tf.zeros([200, 2]), name="w"), tf.Variable([0.0], name="bias")]
    tf.train.Checkpoint(any_name=variables).restore(prefix).assert_consumed()
    np.testing.assert_array_equal(variables[0], whole)


@pytest.mark.parametrize("fate", ["killed", "disk full"])
@pytest.mark.parametrize("same_prefix", [False, True])
def test_a_save_that_stops_at_any_step_loses_nothing(tmp_path, monkeypatch, fate, same_prefix):
    def save(number):
        state = state_of(number)
        tf.train.CheckpointManager(state, tmp_path, 1).save(0 if same_prefix else number)

    def save_until(number, steps):
        left = iter(range(steps))
        for name in ("open", "sync", "replace", "remove", "duplicate"):

            def step(*arguments, original=getattr(filesystem.Local, name)):  # noqa: B008
                if next(left, None) is None:
                    if fate == "killed":
                        os.kill(os.getpid(), signal.SIGKILL)
                    raise OSError(errno.ENOSPC, "No space left on device")
                return original(*arguments)

            monkeypatch.setattr(filesystem.Local, name, step)
        save(number)

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # no power is cut here
    save(last := 0)
    for steps in range(1, 100):
        if not (child := os.fork()):
            try:
                save_until(steps, steps)
                os._exit(0)
            finally:
                os._exit(1)
        finished = os.waitpid(child, 0)[1] == 0
        state = state_of(-1)
        state.restore(tf.train.latest_checkpoint(tmp_path)).assert_consumed()
        assert number_in(state) in ((steps,) if finished else (last, steps))
        last = number_in(state)
        if finished:
            break
    assert 10 < steps < 99
    if same_prefix:
        assert sorted(os.listdir(tmp_path)) == ["checkpoint", "ckpt-0.data-00000-of-00001", "ckpt-0.index"]  # noqa: PTH208


def test_a_damaged_list_of_checkpoints_is_not_taken_for_none(tmp_path):
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "ckp')
    with pytest.raises(tf.errors.DataLossError, match="checkpoint is damaged"):
        tf.train.CheckpointManager(tf.train.Checkpoint(), tmp_path, 1)
