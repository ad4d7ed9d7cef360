"""`Dataset.save` and `Dataset.load`."""

import collections
from pathlib import Path

import pytest

import tensorbrook as tf

Dataset = tf.data.Dataset
Pair = collections.namedtuple("Pair", "words sparse")


def mixed():
    def element(n):
        pair = Pair(tf.strings.as_string([n, -n]), tf.sparse.from_dense([[0, n + 1]]))
        return {"n": n, "ragged": tf.ragged.range([n, 2]), "pair": pair}

    return Dataset.range(3).map(element)


def values(dataset):
    return [[x.numpy().tolist() for x in tf.nest.flatten(element, expand_composites=True)] for element in dataset]


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_round_trip(tmp_path, compression):
    mixed().save(tmp_path, compression)
    loaded = Dataset.load(tmp_path, compression=compression)
    assert (loaded.element_spec, len(loaded), values(loaded)) == (mixed().element_spec, 3, values(mixed()))


def test_a_stored_dataset_still_opens():
    assert values(Dataset.load(Path(__file__).with_name("saved_dataset"))) == values(mixed())


def test_shards_and_resuming(tmp_path):
    Dataset.range(6).save(tmp_path / "data", shard_func=lambda n: n % 2)
    in_turn = Dataset.load(tmp_path / "data", reader_func=lambda shards: shards.flat_map(lambda shard: shard))
    assert list(map(int, in_turn)) == [0, 2, 4, 1, 3, 5]
    first, second = (iter(Dataset.load(tmp_path / "data")) for _ in range(2))
    assert [int(next(first)) for _ in range(3)] == [0, 1, 2]
    tf.train.Checkpoint(at=second).read(tf.train.Checkpoint(at=first).write(tmp_path / "position"))
    assert list(map(int, second)) == [3, 4, 5]


def test_a_save_that_fails_keeps_the_earlier_one(tmp_path):
    Dataset.range(2).save(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        Dataset.from_tensor_slices(["1", "x"]).map(tf.strings.to_number).save(tmp_path)
    assert (list(map(int, Dataset.load(tmp_path))), sorted(tmp_path.rglob("*"))) == ([0, 1], before)


def test_empty_datasets_and_none(tmp_path):
    Dataset.range(0).save(tmp_path)
    assert list(Dataset.load(tmp_path)) == []
    Dataset.from_tensors((1, None)).save(tmp_path)
    assert list(Dataset.load(tmp_path).as_numpy_iterator()) == [(1, None)]


def test_what_cannot_be_loaded_says_why(tmp_path):
    Dataset.range(2).save(tmp_path, "GZIP")
    with pytest.raises(tf.errors.DataLossError, match="GZIP"):
        list(Dataset.load(tmp_path))
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not hold"):
        Dataset.load(tmp_path, tf.TensorSpec([], tf.float32))
    next(tmp_path.rglob("*.snapshot")).write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="2"):
        list(Dataset.load(tmp_path))
    metadata = tmp_path / "snapshot.metadata"
    metadata.write_bytes(metadata.read_bytes() + b"\x20\x03")
    with pytest.raises(tf.errors.UnimplementedError, match="version 3"):
        Dataset.load(tmp_path)
