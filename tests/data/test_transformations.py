"""Each transformation gives the elements that it should, however many are asked for at a time."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbrook as tf

Dataset, experimental = tf.data.Dataset, tf.data.experimental
numbers, slices = Dataset.range, Dataset.from_tensor_slices
RAGGED = [[[1], [2, 3]], [], [[4, 5, 6]]]


def plain(value):
    if isinstance(value, Dataset):
        return list(map(plain, value))
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    if isinstance(value, tf.SparseTensor):
        return plain(tf.sparse.to_dense(value))
    return tf.nest.map_structure(plain, value) if tf.nest.is_nested(value) else np.asarray(value).tolist()


def outcomes(dataset):
    iterator, found = iter(dataset), []
    while True:
        try:
            found.append(plain(next(iterator)))
        except StopIteration:
            return found
        except tf.errors.OpError:
            found.append("error")


def growing():
    return numbers(1, 4).map(tf.range)


def failing():
    return numbers(8).map(lambda n: tf.gather(np.arange(8), tf.where(n == 5, n + 9, n)))


CASES = {
    "range": (lambda: numbers(5, 0, -2), [5, 3, 1]),
    "counter": (lambda: Dataset.counter(3, -2).take(3), [3, 1, -1]),
    "nests": (
        lambda: slices({"a": [1, 2], "b": (["x", "y"], None)}).batch(2),
        [{"a": [1, 2], "b": ([b"x", b"y"], None)}],
    ),
    "ragged": (lambda: slices(tf.ragged.constant(RAGGED)).batch(2), [RAGGED[:2], RAGGED[2:]]),
    "sparse": (lambda: slices(tf.sparse.from_dense([[1, 0], [0, 0], [0, 2]])).batch(2), [[[1, 0], [0, 0]], [[0, 2]]]),
    "ragged_batch": (lambda: growing().ragged_batch(2), [[[0], [0, 1]], [[0, 1, 2]]]),
    "sparse_batch": (lambda: growing().sparse_batch(2, [3]), [[[0, 0, 0], [0, 1, 0]], [[0, 1, 2]]]),
    "padded_batch": (lambda: growing().padded_batch(2, 3, -1, True), [[[0, -1, -1], [0, 1, -1]]]),
    "rebatch": (lambda: numbers(7).batch(4).rebatch([2, 1]), [[0, 1], [2], [3, 4], [5], [6]]),
    "window": (lambda: numbers(6).window(2, 3, 2), [[0, 2], [3, 5]]),
    "groups": (
        lambda: numbers(6).group_by_window(lambda n: -n % 3, lambda _, d: d.batch(3), 3),
        [[0, 3], [2, 5], [1, 4]],
    ),
    "reducer": (
        lambda: numbers(5).apply(
            experimental.group_by_reducer(lambda n: n % 2, experimental.Reducer(abs, tf.add, abs))
        ),
        [6, 5],
    ),
    "interleave": (lambda: numbers(4).interleave(lambda n: numbers(n * 10, n * 11), 2, 2), [10, 20, 21, 30, 31, 32]),
    "datasets": (lambda: slices([numbers(2), numbers(1)]).flat_map(lambda d: d), [0, 1, 0]),
    "growing state": (lambda: slices([1, 2]).scan([0], lambda s, n: (tf.concat([s, [n]], 0), s)), [[0], [0, 1]]),
    "unique": (lambda: slices([1, 2, 1, 3]).unique(), [1, 2, 3]),
    "choose": (lambda: Dataset.choose_from_datasets([numbers(2), numbers(5, 9)], numbers(2).repeat()), [0, 5, 1, 6]),
    "empty repeat": (lambda: numbers(3).filter(lambda _: False).repeat(), []),
    "error in place": (failing, [0, 1, 2, 3, 4, "error", 6, 7]),
    "error in a batch": (lambda: failing().batch(4), [[0, 1, 2, 3], "error"]),
    "error ignored": (lambda: failing().ignore_errors().batch(8), [[0, 1, 2, 3, 4, 6, 7]]),
    "error in a zip": (lambda: Dataset.zip(failing(), numbers(9)).skip(4), [(4, 4), "error", (6, 6), (7, 7)]),
    "wrong cardinality": (lambda: numbers(2).apply(experimental.assert_cardinality(3)), [0, 1, "error"]),
}


@pytest.mark.parametrize("name", CASES)
def test_elements(name):
    make, expected = CASES[name]
    assert outcomes(make()) == expected


STAGES = {
    "take": (lambda d, k: d.take(40 * k), lambda xs, k: xs[: 40 * k]),
    "skip": (lambda d, k: d.skip(k), lambda xs, k: xs[k:]),
    "shard": (lambda d, k: d.shard(k, k - 1), lambda xs, k: xs[k - 1 :: k]),
    "repeat": (lambda d, k: d.repeat(2), lambda xs, k: xs * 2),
    "map": (lambda d, k: d.map(lambda n: n * k + 1, 2), lambda xs, k: [n * k + 1 for n in xs]),
    "filter": (lambda d, k: d.filter(lambda n: n % k == 0), lambda xs, k: [n for n in xs if n % k == 0]),
    "while": (
        lambda d, k: d.take_while(lambda n: n < 50 * k),
        lambda xs, k: list(itertools.takewhile(lambda n: n < 50 * k, xs)),
    ),
    "batch": (lambda d, k: d.batch(k, True).unbatch(), lambda xs, k: xs[: len(xs) // k * k]),
    "zip": (lambda d, k: d.enumerate(k).map(tf.add), lambda xs, k: list(map(sum, enumerate(xs, k)))),
    "concatenate": (lambda d, k: d.concatenate(numbers(k)), lambda xs, k: xs + list(range(k))),
    "cache": (lambda d, k: d.cache().prefetch(k), lambda xs, k: xs),
}


@settings(max_examples=60)
@given(
    st.integers(0, 300), st.lists(st.tuples(st.sampled_from(sorted(STAGES)), st.integers(1, 7)), max_size=5), st.data()
)
def test_any_pipeline_agrees_with_lists_and_resumes(count, stages, data):
    def pipeline():
        dataset = slices(np.arange(count))
        for name, k in stages:
            dataset = STAGES[name][0](dataset, k)
        return dataset

    expected = list(range(count))
    for name, k in stages:
        expected = STAGES[name][1](expected, k)
    dataset, stop = pipeline(), data.draw(st.integers(0, len(expected)))
    assert int(dataset.cardinality()) in (len(expected), tf.data.UNKNOWN_CARDINALITY)
    first, second = dataset.as_numpy_iterator(), pipeline().as_numpy_iterator()
    assert list(itertools.islice(first, stop)) == expected[:stop]
    second.restore(first.save())
    assert list(first) == list(second) == expected[stop:]
    assert list(dataset.as_numpy_iterator()) == expected


@settings(max_examples=25)
@given(st.lists(st.integers(0, 400), max_size=6), st.integers(1, 4), st.integers(1, 3), st.sampled_from([None, 1]))
def test_interleaving_in_bulk_keeps_the_order(lengths, cycle_length, block_length, calls):
    expected, waiting, cycle = [], [iter(range(n, 2 * n)) for n in lengths], [None] * cycle_length
    while waiting or any(cycle):
        for at in range(cycle_length):
            cycle[at] = cycle[at] or (waiting.pop(0) if waiting else None)
            expected += (block := list(itertools.islice(cycle[at] or (), block_length)))
            cycle[at] = cycle[at] if len(block) == block_length else None
    dataset = slices(np.array(lengths, int)).interleave(lambda n: numbers(n, 2 * n), cycle_length, block_length, calls)
    assert list(itertools.chain(*dataset.batch(100).as_numpy_iterator())) == expected


def test_seeded_orders_are_tensorflows():
    dataset = numbers(6).shuffle(4, seed=1).repeat(2)
    assert plain(dataset) == [0, 4, 5, 2, 3, 1, 2, 1, 3, 5, 4, 0]
    assert plain(dataset) == [3, 1, 0, 5, 4, 2, 0, 2, 1, 5, 3, 4]
    noisy = numbers(3).map(lambda _: tf.random.uniform([], seed=4))
    assert plain(noisy) == plain(noisy) == pytest.approx([0.9566, 0.5259, 0.8928], abs=1e-4)


def test_a_gathered_shuffle_has_the_order_of_a_buffered_one():
    rows = np.arange(3000).reshape(1000, 3)
    gathered, buffered = slices(rows), slices(rows).map(tf.identity)
    one_by_one = Dataset.from_generator(lambda: rows, tf.int64, [3])
    orders = [plain(source.shuffle(70, seed=3).batch(32)) for source in (gathered, buffered, one_by_one)]
    assert orders[0] == orders[1] == orders[2]
    assert sorted(itertools.chain(*orders[0])) == rows.tolist()


def test_a_long_map_is_the_same_once_it_is_compiled():
    images = np.random.default_rng(0).integers(0, 255, (4000, 32, 32), np.uint8)
    dataset = slices(images).map(lambda x: tf.cast(tf.transpose(x), tf.float32) * 2 + 1).batch(50)
    for _ in range(3):
        np.testing.assert_array_equal(np.concatenate(list(dataset)), images.transpose(0, 2, 1) * 2.0 + 1)


def test_a_map_reads_a_variable_only_when_its_element_is_wanted():
    scale = tf.Variable(1, dtype=tf.int64)
    batches = iter(numbers(1000).map(lambda n: n * 0 + scale).batch(10))
    for value in range(2, 30):
        scale.assign(value)
        assert plain(next(batches)) == [value] * 10


def test_a_generator_runs_no_further_than_it_must_and_may_reuse_its_buffer():
    buffer = np.zeros(1, np.int32)

    def count():
        while True:
            buffer[0] += 1
            yield buffer

    assert plain(Dataset.from_generator(count, tf.int32, [1]).batch(3).take(2)) == [[[1], [2], [3]], [[4], [5], [6]]]
    assert buffer[0] == 6


def test_named_tuples_are_not_spread():
    Pair = collections.namedtuple("Pair", "left right")
    assert plain(slices(Pair([1], [2])).map(lambda pair: Pair(pair.right, pair.left))) == [Pair(2, 1)]


def test_resampling_approaches_the_target():
    labels = numbers(4000).rejection_resample(lambda n: tf.cast(n % 8 == 0, tf.int32), [0.5, 0.5], seed=1)
    assert np.mean([label for label, _ in labels.take(400).as_numpy_iterator()]) == pytest.approx(0.5, abs=0.12)


def test_a_file_cache_appears_only_when_whole_and_is_checked(tmp_path):
    next(iter(growing().cache(tmp_path / "c")))
    assert not list(tmp_path.iterdir())
    expected = plain(growing().cache(tmp_path / "c"))
    assert plain(growing().take(1).cache(tmp_path / "c")) == expected
    with pytest.raises(tf.errors.InvalidArgumentError, match="caches elements of"):
        list(slices([1.0]).cache(tmp_path / "c"))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-40])
    assert outcomes(growing().cache(tmp_path / "c"))[-1] == "error"


def test_options_merge_and_freeze():
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, first.autotune.enabled, second.experimental_deterministic = True, False, False
    options = numbers(3).with_options(first).batch(2).with_options(second).options()
    assert (options.deterministic, options.autotune.enabled) == (False, False)
    with pytest.raises(ValueError, match="cannot be changed"):
        options.autotune.enabled = True
    with pytest.raises(AttributeError, match="no option"):
        first.determinism = True


def test_tables():
    table = experimental.index_table_from_dataset(slices(["a", "b", "c"]), vocab_size=2)
    assert plain(slices(["b", "c", "a"] * 2).map(table.lookup).batch(6)) == [[1, -1, 0] * 2]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: slices(3), ValueError, "rank >= 1"),
        (lambda: numbers(3).batch(0), tf.errors.InvalidArgumentError, "batch_size"),
        (lambda: numbers(3).take(2.0), TypeError, "count"),
        (lambda: numbers(3).filter(abs), ValueError, "scalar tf.bool"),
        (lambda: numbers(3).flat_map(abs), TypeError, "must return a tf.data.Dataset"),
        (lambda: numbers(3).concatenate(slices([1.0])), TypeError, "same structure and dtypes"),
        (lambda: numbers(2).get_single_element(), tf.errors.InvalidArgumentError, "more than one"),
        (lambda: list(Dataset.from_generator(lambda: [[1]], tf.int32, [])), tf.errors.InvalidArgumentError, "shape"),
        (lambda: Dataset.list_files("no such file*"), tf.errors.InvalidArgumentError, "No files matched"),
    ],
)
def test_refusals(make, error, text):
    with pytest.raises(error, match=text):
        make()
