"""Parsing `Example` and `SequenceExample` messages."""

import pickle
import random

import numpy as np
import pytest
from google.protobuf.message import DecodeError

import tensorbrook as tf

io, train, Ragged = tf.io, tf.train, tf.io.RaggedFeature
KINDS = {"i": ("int64_list", tf.int64), "f": ("float_list", tf.float32), "b": ("bytes_list", tf.string)}
AS_RAGGED = {key: Ragged(dtype) for key, (_, dtype) in KINDS.items()}


def example(**lists):
    features = {key: {KINDS[key[0]][0]: {"value": values}} for key, values in lists.items()}
    return train.Example(features={"feature": features}).SerializeToString()


def random_example(rng, most_strings):
    lists = {
        "i": [rng.choice([0, 5, 300, -1, 2**63 - 1]) for _ in range(rng.choice([0, 1, 3, 70]))],
        "f": [rng.randrange(100) / 4 for _ in range(rng.choice([0, 1, 40]))],
        "b": [rng.randbytes(rng.choice([0, 3, 200])) for _ in range(rng.randint(0, most_strings))],
        "ignored": [1],
    }
    return example(**{key: values for key, values in lists.items() if rng.random() < 0.9})


def by_protobuf(records):
    features = [train.Example.FromString(record).features.feature for record in records]
    return {key: [list(getattr(own[key], kind).value) for own in features] for key, (kind, _) in KINDS.items()}


def parsed(records):
    return {key: rows.to_list() for key, rows in io.parse_example(records, AS_RAGGED).items()}


@pytest.mark.parametrize("count", [0, 3, 40])
@pytest.mark.parametrize("most_strings", [1, 3])
def test_batches_agree_with_protobuf(count, most_strings):
    rng = random.Random(count)
    records = [random_example(rng, most_strings) for _ in range(count)]
    assert parsed(records) == by_protobuf(records)


def test_rare_encodings_in_a_large_batch():
    unpacked = b"\n\r\n\x0b\n\x01i\x12\x06\x1a\x04\x08\x01\x08\x02"
    no_value = b"\n\x05\n\x03\n\x01i"
    for rare in (unpacked, no_value, b"", example(i=[1]) + example(i=[2], f=[3])):
        records = [example(i=[7], f=[1])] * 20 + [rare, example(i=[8])]
        assert parsed(records) == by_protobuf(records)


def test_damaged_examples_are_read_as_protobuf_reads_them_or_refused():
    rng, refused = random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(example(i=[1, 300], f=[2], b=[b"abc"]))
        at = rng.randrange(len(damaged))
        damaged[at : at + rng.choice([1, 1, 50])] = [rng.randrange(40)]
        records = [example(i=[7], f=[1], b=[b"x"])] * 15 + [bytes(damaged), example(i=[8])]
        try:
            found = parsed(records)
        except tf.errors.InvalidArgumentError as error:
            refused += "example 15" in error.message
            continue
        try:
            np.testing.assert_equal(found, by_protobuf(records))
        except DecodeError:  # in a feature that was not asked for
            assert found["i"][:15] + found["i"][16:] == [[7]] * 15 + [[8]]
    assert refused > 100


def test_dense_and_sparse_features():
    records = [example(i=[1, 2, 3, 4], f=[0.5], ix=[2]), example(i=[5, 6])]
    specs = {
        "i": io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1),
        "ix": io.VarLenFeature(tf.int64),
        "b": io.FixedLenFeature([], tf.string, "none"),
        "placed": io.SparseFeature("ix", "f", tf.float32, 3),
    }
    found = io.parse_example(records, specs)
    assert found.keys() == specs.keys()
    assert found["i"].numpy().tolist() == [[[1, 2], [3, 4]], [[5, 6], [-1, -1]]]
    assert found["b"].numpy().tolist() == [b"none"] * 2
    assert tf.sparse.to_dense(found["ix"]).numpy().tolist() == [[2], [0]]
    assert tf.sparse.to_dense(found["placed"]).numpy().tolist() == [[0, 0, 0.5], [0, 0, 0]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (io.FixedLenFeature([1], tf.int64), "example 'second', feature 'i': .*required"),
        (io.FixedLenFeature([2], tf.int64, [0, 0]), "example 'first', feature 'i': .*expected 2 values, but it has 1"),
        (io.VarLenFeature(tf.string), "example 'first', feature 'i': .*expected string, but it holds int64"),
    ],
)
def test_errors_name_the_example_and_the_feature(spec, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        io.parse_example([example(i=[1]), example()], {"i": spec}, ["first", "second"])


@pytest.mark.parametrize(
    ("kind", "bounds"),
    [
        (Ragged.RowSplits, [0, 2, 2, 3]),
        (Ragged.RowLengths, [2, 0, 1]),
        (Ragged.RowStarts, [0, 2, 2]),
        (Ragged.RowLimits, [2, 2, 3]),
        (Ragged.ValueRowIds, [0, 0, 2]),
    ],
)
def test_partitions(kind, bounds):
    record, rows = example(i=range(6), ip=bounds), [[[0, 1], [2, 3]], [], [[4, 5]]]
    specs = {"i": Ragged(tf.int64, partitions=[kind("ip"), Ragged.UniformRowLength(2)], validate=True)}
    assert io.parse_single_example(record, specs)["i"].to_list() == rows
    assert io.parse_example([record] * 2, specs)["i"].to_list() == [rows] * 2


def test_sequences():
    steps = [{"int64_list": {"value": values}} for values in ([1, 2], [3, 4])]
    record = train.SequenceExample(feature_lists={"feature_list": {"s": {"feature": steps}}}).SerializeToString()
    lists = {"s": io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True), "r": Ragged(tf.int64, "s")}
    _, found, lengths = io.parse_sequence_example([record, b""], sequence_features=lists)
    assert found["s"].numpy().tolist() == [[[1, 2], [3, 4]], [[0, 0], [0, 0]]]
    assert (found["r"].to_list(), lengths["s"].numpy().tolist()) == ([[[1, 2], [3, 4]], []], [2, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="example 1, feature 's': at step 0"):
        io.parse_sequence_example([b"", record], None, {"s": io.FixedLenSequenceFeature([], tf.int64, True)})


def test_a_graph_that_parses_is_written_and_read():
    specs = {"i": io.VarLenFeature(tf.int64), "f": io.FixedLenFeature([], tf.float32), "b": Ragged(tf.string)}
    with tf.Graph().as_default() as graph:
        found = io.parse_example([example(i=[1, 2], f=[3], b=[b"x"])], specs)
        names = [x.name for x in (found["i"].values, found["f"], found["b"].values)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph.as_graph_def(), name="")
        assert [x.tolist() for x in session.run(names)] == [[1, 2], [3], [b"x"]]


def test_batched_features_from_files(tmp_path):
    records = tf.data.Dataset.from_tensor_slices([example(i=[n], f=[n / 2]) for n in range(3)])
    tf.data.experimental.TFRecordWriter(str(tmp_path / "part")).write(records)
    specs = {"i": io.FixedLenFeature([], tf.int64), "f": io.FixedLenFeature([], tf.float32)}
    settings = {"label_key": "i", "num_epochs": 1, "shuffle": False}
    ((features, labels),) = tf.data.experimental.make_batched_features_dataset(
        str(tmp_path / "*"), 4, specs, **settings
    )
    assert (features["f"].numpy().tolist(), labels.numpy().tolist()) == ([0, 0.5, 1], [0, 1, 2])


def test_messages_pickle_and_name_their_kind():
    feature = pickle.loads(pickle.dumps(train.Feature(float_list=train.FloatList(value=np.ones(2)))))
    assert (feature.WhichOneof("kind"), feature.float_list.value) == ("float_list", [1, 1])
