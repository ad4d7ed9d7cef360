"""A TensorFlow 1 model with reference variables, `Switch` and `Merge`, against TensorFlow's recorded answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf

v1 = tf.compat.v1
MODEL = Path(__file__).parent / "loaded/session"
IF_FALSE, IF_TRUE, TRAINED = json.loads(MODEL.with_suffix(".json").read_text())
X = np.linspace(-1, 2, 6, dtype="f").reshape(2, 3)


def check(run):
    for flag, expected in ((False, IF_FALSE), (True, IF_TRUE)):
        found = run("serving_default", {"x": X, "the flag": flag, "words": ["two", "six"]})
        for key, value in expected.items():
            np.testing.assert_allclose(found[key], value, rtol=1e-5, atol=1e-6, err_msg=key)
    found = run("train", {"x": X})
    for key, value in TRAINED.items():
        np.testing.assert_allclose(found[key], value, rtol=1e-5, err_msg=key)


def test_signatures():
    signatures = tf.saved_model.load(MODEL).signatures
    check(lambda key, inputs: signatures[key](**inputs))


def test_saved_again(tmp_path):
    tf.saved_model.save(tf.saved_model.load(MODEL), tmp_path)
    signatures = tf.saved_model.load(tmp_path).signatures
    # Saving makes "the flag" an identifier. Its own name is then accepted only with tensors.
    check(lambda key, inputs: signatures[key](**{name: tf.constant(x) for name, x in inputs.items()}))


@pytest.mark.parametrize("scope", ["", "inner/"])
def test_in_a_session(scope):
    with v1.Session(graph=tf.Graph()) as session:
        signatures = v1.saved_model.load(session, [tf.saved_model.SERVING], MODEL, scope or None).signature_def

        def run(key, inputs):
            feeds = {scope + info.name: inputs[name] for name, info in signatures[key].inputs.items()}
            return session.run({name: scope + info.name for name, info in signatures[key].outputs.items()}, feeds)

        check(run)
        w = v1.trainable_variables()[0]
        assert w.name == f"{scope}w:0"
        np.testing.assert_allclose(session.run(w), TRAINED["w"], rtol=1e-5)


def test_a_pruned_part_can_be_fine_tuned():
    model = tf.saved_model.load(MODEL)
    (w,) = (variable for variable in model.trainable_variables if variable.name == "w:0")
    product = model.prune(["x:0", "flag:0"], "cond/Merge:0")
    with tf.GradientTape() as tape:
        y = product(X, True)
    np.testing.assert_allclose(tape.gradient(y, w), X.T @ np.ones((2, 3)), rtol=1e-5)
    with pytest.raises(ValueError, match="flag"):
        model.prune("x:0", "cond/Merge:0")
    with pytest.raises(KeyError, match="absent"):
        model.prune("x:0", "absent:0")


def test_summaries():
    scalar, histogram = tf.raw_ops.ScalarSummary(tags="a", values=2.0), tf.raw_ops.HistogramSummary(tag="b", values=X)
    merged = tf.raw_ops.MergeSummary(inputs=[scalar, histogram])
    first, second = tf.compat.v1.Summary.FromString(merged.numpy()).value
    assert (first.simple_value, second.histo.max, sum(second.histo.bucket)) == (2, 2, 6)


def test_shards_are_saved_merged_and_restored(tmp_path):
    shards = [tf.raw_ops.ShardedFilename(basename=str(tmp_path / "t/part"), shard=at, num_shards=2) for at in (0, 1)]
    for shard, name, value in zip(shards, "ab", (X, "text"), strict=True):
        tf.raw_ops.SaveV2(prefix=shard, tensor_names=[name], shape_and_slices=[""], tensors=[value])
    whole = str(tmp_path / "whole")
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix=whole)
    a, b = tf.raw_ops.RestoreV2(
        prefix=whole, tensor_names=["a", "b"], shape_and_slices=["2 3 1,1:-", ""], dtypes=[tf.float32, tf.string]
    )
    assert (a.numpy().tolist(), b.numpy(), (tmp_path / "t").exists()) == (X[1:].tolist(), b"text", False)
