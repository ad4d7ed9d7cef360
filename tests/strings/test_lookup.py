"""`tf.lookup`."""

import gc
import random
import weakref

import pytest

import tensorbrook as tf

lookup, v1 = tf.lookup, tf.compat.v1
LINE, NUMBER = lookup.TextFileIndex.WHOLE_LINE, lookup.TextFileIndex.LINE_NUMBER


def static(keys, values, default):
    return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(keys, values), default)


def entries(table):
    return dict(zip(*(x.numpy().tolist() for x in table.export()), strict=True))


def test_keys_keep_their_structure():
    table = static(["a", "b"], [1, 2], 0)
    assert table[tf.ragged.constant([[["b"], []], [["c", "a"]]])].to_list() == [[[2], []], [[0, 1]]]
    assert table[tf.SparseTensor([[3]], ["b"], [5])].values.numpy().tolist() == [2]


@pytest.mark.parametrize("known", [0, 3, -3, 10**6])
def test_integer_keys_near_and_far(known):
    found = static([1, known], ["one", "other"], "?")[tf.constant([1, known, -1, 4, -(2**31), 2**31 - 1])]
    assert found.numpy().tolist() == [b"one", b"other", *[b"?"] * 4]


def test_a_key_may_repeat_only_with_one_value():
    assert entries(static(["a", "a"], [1, 1], 0)) == {b"a": 1}
    with pytest.raises(tf.errors.FailedPreconditionError, match="b'a' twice"):
        static(["a", "b", "a"], [1, 2, 3], 0)


def test_unknown_keys_go_to_buckets_after_the_vocabulary():
    initializer = lookup.KeyValueTensorInitializer([5, 7], [0, 1], tf.int64, tf.int64)
    table = lookup.StaticVocabularyTable(initializer, 100, tf.int32)
    assert table[tf.constant([7, 8])].numpy().tolist() == [1, 2 + int(tf.strings.to_hash_bucket_fast("8", 100))]
    assert int(table.size()) == 102


def test_a_table_is_freed():
    table = static(["a"], [1], 0)
    table[tf.constant("a")]
    payload = weakref.ref(table.resource_handle.array)
    del table
    gc.collect()
    assert payload() is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: lookup.experimental.MutableHashTable(tf.int64, tf.int64, [-1, -2]),
        lambda: lookup.experimental.DenseHashTable(tf.int64, tf.int64, [-1, -2], -5, -6, 4),
    ],
)
def test_a_mutable_table_agrees_with_a_dict(make):
    rng, table, model = random.Random(0), make(), {}
    for step in range(60):
        keys = rng.choices(range(20), k=rng.randrange(1, 9))
        if rng.random() < 0.6:
            values = [[step, at] for at in range(len(keys))]
            table.insert(keys, values)
            model.update(zip(keys, values, strict=True))
        else:
            table.remove(keys)
            model = {key: value for key, value in model.items() if key not in keys}
        assert table[list(range(20))].numpy().tolist() == [model.get(key, [-1, -2]) for key in range(20)]
    copy, (keys, values) = make(), table.export()
    tf.raw_ops.LookupTableImportV2(table_handle=copy.resource_handle, keys=keys, values=values)
    assert int(copy.size()) == len(model)
    assert copy[list(model)].numpy().tolist() == list(model.values())


def test_a_dense_table_exports_tensorflows_buckets_and_refuses_its_marks():
    table = lookup.experimental.DenseHashTable(tf.string, tf.int32, -1, "", "$", 8)
    table.insert(["a", "bb", "c" * 9], [1, 2, 3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="deleted_key"):
        table.insert(["d", "$"], [4, 5])
    assert table.export()[1].numpy().ravel().tolist() == [2, 0, 0, 0, 1, 3, 0, 0]


def test_effects_in_a_function_keep_their_order():
    table, step = lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0), tf.Variable(1.0)

    @tf.function
    def update(key):
        before = table.lookup(key)
        table.insert(key, before + step)
        step.assign_add(1.0)
        for _ in tf.range(2):
            table.insert(key, table.lookup(key) * 2)
        return before, table.lookup(key)

    assert [list(map(float, update(tf.constant(1, tf.int64)))) for _ in range(3)] == [[0, 4], [4, 24], [24, 108]]


def test_each_session_has_its_own_tables():
    with tf.Graph().as_default():
        found = static(["a"], [1], 0)[tf.constant("a")]
        for _ in range(2):
            with v1.Session() as session:
                with pytest.raises(tf.errors.FailedPreconditionError, match="initializer"):
                    session.run(found)
                session.run(v1.tables_initializer())
                assert session.run(found) == 1


@pytest.fixture
def read(tmp_path):
    def table_of(data, key_index=LINE, value_index=NUMBER, **options):
        (path := tmp_path / "vocabulary.txt").write_bytes(data)
        initializer = lookup.TextFileInitializer(path, tf.string, key_index, tf.int64, value_index, **options)
        return entries(lookup.StaticHashTable(initializer, -1))

    return table_of


@pytest.mark.parametrize("data", [b"a\n \n", b"a\n ", b"a\r\n \r\n", b"a\r \r", b"\xef\xbb\xbfa\n \n", b"a\n \n\n\r\n"])
def test_a_vocabulary_however_it_was_saved(read, data):
    assert read(data) == {b"a": 0, b" ": 1}


def test_columns_sizes_and_offsets(read):
    assert read(b"a,5\n\n  \nb, 7,x\n", 0, 1, delimiter=",") == {b"a": 5, b"b": 7}
    assert read(b"a\rx\nb\n\nc", vocab_size=2, value_index_offset=3) == {b"a\rx": 3, b"b": 4}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"a\n\nb", {}, "line 2 is empty"),
        ("a\nb".encode("utf-16"), {}, "UTF-16"),
        (b"a\n", {"vocab_size": 2}, "only 1"),
        (b"a\t1\n\nb 2", {"key_index": 0, "value_index": 1}, "line 3 has no column 1"),
        (b"word\tid\na\t1", {"key_index": 0, "value_index": 1}, "on line 1, cannot read 'id'"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, data, options, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"vocabulary.txt: .*{cause}"):
        read(data, **options)
