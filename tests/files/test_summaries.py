"""Summaries, as TensorBoard's own reader loads them."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import tensorbrook as tf


def loaded(folder):
    accumulator = EventAccumulator(str(folder), size_guidance={"tensors": 0})
    accumulator.Reload()
    return accumulator


def series(folder, tag):
    return [(event.step, make_ndarray(event.tensor_proto).tolist()) for event in loaded(folder).Tensors(tag)]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
def test_tensorboard_reads_each_kind(tmp_path, wrap):
    pixels = np.linspace(-0.5, 1.5, 2 * 2 * 3 * 3, dtype=np.float32).reshape(2, 2, 3, 3)

    def record(step):
        with tf.name_scope("train"):
            written = tf.summary.scalar("the loss", 3, step, description="*low*")
        tf.summary.histogram("weights", [0.0, 1, 1, 4, np.nan, np.inf], step, buckets=2)
        tf.summary.image("inputs", pixels, step, max_outputs=1)
        tf.summary.text("note", ["é", "b"], step)
        tf.summary.audio("sound", tf.zeros([2, 8, 1]), 8000, step)
        return written

    with tf.summary.create_file_writer(tmp_path).as_default():
        assert wrap(record)(tf.constant(7, tf.int64))
    events = loaded(tmp_path)
    plugins = {tag: events.SummaryMetadata(tag).plugin_data.plugin_name for tag in events.Tags()["tensors"]}
    kinds = {"train/the loss": "scalars", "weights": "histograms", "inputs": "images", "note": "text", "sound": "audio"}
    assert plugins == kinds
    assert events.SummaryMetadata("train/the loss").summary_description == "*low*"
    assert series(tmp_path, "train/the loss") == [(7, 3.0)]
    assert series(tmp_path, "weights") == [(7, [[0, 2, 3], [2, 4, 1]])]
    assert series(tmp_path, "note") == [(7, ["é".encode(), b"b"])]
    assert [clip[:4] for clip in series(tmp_path, "sound")[0][1]] == [b"RIFF"] * 2
    width, height, png = series(tmp_path, "inputs")[0][1]
    assert (width, height) == (b"3", b"2")
    np.testing.assert_allclose(np.asarray(Image.open(io.BytesIO(png))), pixels[0].clip(0, 1) * 255, atol=1)


@pytest.mark.parametrize(
    ("values", "buckets", "expected"),
    [([], 2, [[0, 0, 0]] * 2), ([5, 5], 2, [[5, 5, 0], [5, 5, 2]]), ([1, 2], 0, []), ([np.nan], 1, [[0, 0, 0]])],
)
def test_histograms_without_a_range(tmp_path, values, buckets, expected):
    with tf.summary.create_file_writer(tmp_path).as_default(step=0):
        tf.summary.histogram("h", values, buckets=buckets)
    assert series(tmp_path, "h") == [(0, expected)]


def test_a_training_step_records_some_calls_and_stays_compiled(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path)
    step, weight = tf.Variable(0, dtype=tf.int64), tf.Variable(tf.ones([4, 4]))

    @tf.function
    def train():
        loss = tf.reduce_sum(weight @ weight) / 64
        with writer.as_default(step), tf.summary.record_if(lambda: step % 2 == 0):
            tf.summary.scalar("loss", loss)
        weight.assign(weight * 2)
        step.assign_add(1)

    for _ in range(5):
        train()
    assert series(tmp_path, "loss") == [(0, 1), (2, 16), (4, 256)]
    assert "MatMul" not in "".join(line for line in str(train.explain()).splitlines() if "NumPy" in line)


def test_nothing_is_computed_unless_it_is_recorded(tmp_path):
    assert not tf.summary.write("x", pytest.fail, step=0)
    with tf.summary.create_noop_writer().as_default():
        assert not tf.summary.should_record_summaries()
    with tf.summary.create_file_writer(tmp_path).as_default():
        with tf.summary.record_if(False):
            assert not tf.summary.write("x", pytest.fail)
        with pytest.raises(ValueError, match="No step"):
            tf.summary.scalar("x", 1)
    assert loaded(tmp_path).Tags()["tensors"] == []


def test_a_full_queue_is_flushed_and_a_closed_writer_refuses(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path, max_queue=1)
    with writer.as_default():
        for step in range(3):
            tf.summary.scalar("x", step, step)
        assert len(series(tmp_path, "x")) == 2
        writer.close()
        with pytest.raises(tf.errors.NotFoundError, match="closed"):
            tf.summary.scalar("x", 0, 0)
    assert len(series(tmp_path, "x")) == 3
    with pytest.raises(RuntimeError, match="closed"):
        writer.set_as_default()


def test_summaries_are_flushed_at_exit(tmp_path):
    program = (
        "import tensorbrook as tf; tf.summary.create_file_writer('.').set_as_default();"
        "tf.summary.experimental.set_step(4); tf.summary.scalar('x', 2)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=60)
    assert series(tmp_path, "x") == [(4, 2)]


def test_graphs(tmp_path):
    square = tf.function(lambda x: x * x)
    with tf.summary.create_file_writer(tmp_path).as_default():
        tf.summary.trace_on()
        square(tf.constant(2.0))
        tf.summary.trace_export("squaring", step=0)
        assert tf.summary.graph(square.get_concrete_function(tf.constant(2.0)).graph)
    assert "Mul" in [node.op for node in loaded(tmp_path).Graph().node]
    assert b"Mul" in series(tmp_path, "squaring")[0][1][0]


def test_version_one_summaries(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session, v1.summary.FileWriter(tmp_path, graph) as writer:
        x = v1.placeholder(tf.float32, [None])
        v1.summary.scalar("average", tf.reduce_mean(x))
        v1.summary.histogram("x", x)
        writer.add_summary(session.run(v1.summary.merge_all(), {x: [1, 2, 6]}), 5)
    assert series(tmp_path, "average") == [(5, 3)]
    assert sum(size for _, _, size in series(tmp_path, "x")[0][1]) == 3
