"""Strings and hash tables."""

import tempfile
from pathlib import Path

import numpy as np

import tensorbrook as tf
from ops.example import Example

strings, lookup = tf.strings, tf.lookup


def text(value):
    return np.asarray(tf.constant(value, tf.string))


def each(name, function, given, expect):
    return Example(name, function, text(given), expect=expect)


def parts(function):
    def flattened(x):
        return tf.nest.flatten(function(x), expand_composites=True)

    return flattened


def rows(name, function, given, *expect):
    return Example(name, parts(function), given, expect=list(expect), needs="rank")


def static_table(keys):
    table = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    return table.lookup(keys), table.size(), *table.export()


folder = tempfile.TemporaryDirectory()  # removed when the tests end
vocabulary = Path(folder.name, "vocabulary.txt")
vocabulary.write_text("a\nb\n")
from_file = lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1)


def changing(name, make, attrs):
    """Raw ops, so that the table is made inside the graph."""

    def function(keys):
        handle = make(value_dtype=tf.int32, **attrs)
        tf.raw_ops.LookupTableInsertV2(table_handle=handle, keys=keys, values=[1, 2])
        tf.raw_ops.LookupTableRemoveV2(table_handle=handle, keys=keys[:1])
        return tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=-1)

    return Example(name, function, text(["a", "b"]), expect=[-1, 2])


def dense(**attrs):
    return tf.raw_ops.MutableDenseHashTableV2(empty_key="", deleted_key="$", **attrs)


words, grid = text(["a b", "", "é"]), text([["a", "b"], ["c", "d"]])
EXAMPLES = [
    each("length", lambda x: strings.length(x, "UTF8_CHAR"), words, np.int32([3, 0, 1])),
    each("lower", lambda x: strings.lower(x, "utf-8"), ["AÉ"], text(["aé"])),
    each("upper", strings.upper, ["aé"], text(["Aé"])),
    each("strip", strings.strip, " a b\n", text("a b")),
    Example("substr", strings.substr, text("hello"), np.int32([0, -2]), np.int32([2, 9]), expect=[b"he", b"lo"]),
    each("match", lambda x: strings.regex_full_match(x, r"\pL*"), words, [False, True, True]),
    Example("match_tensor", strings.regex_full_match, words, text("."), expect=[False, False, True]),
    each("replace", lambda x: strings.regex_replace(x, r"(\w) ", r"\1\1"), words, text(["aab", "", "é"])),
    Example("replace_tensor", strings.regex_replace, words, text("$"), text("!"), expect=text(["a b!", "!", "é!"])),
    Example("as_string", lambda x: strings.as_string(x, 1), np.float32([0.25, -3]), expect=[b"0.2", b"-3.0"], order=0),
    each("to_number", strings.to_number, ["1.5", " -2e1"], np.float32([1.5, -20])),
    each("hash_fast", lambda x: strings.to_hash_bucket_fast(x, 10007), [b"", b"\0"], [7258, 2223]),
    each("hash", lambda x: strings.to_hash_bucket(x, 10007), [b"", b"\0"], [9575, 3387]),
    each("hash_strong", lambda x: strings.to_hash_bucket_strong(x, 10007, [1, 2]), [b"", b"\0"], [3460, 751]),
    each("fingerprint", tf.fingerprint, ["a"], np.uint8([[227, 117, 223, 182, 101, 66, 69, 179]])),
    each("join", lambda x: strings.join([x, "!", x], "-"), ["a", "b"], [b"a-!-a", b"b-!-b"]),
    each("reduce_join", lambda x: strings.reduce_join(x, 0), grid, [b"ac", b"bd"]),
    each("reduce_join_all", strings.reduce_join, grid, b"abcd"),
    each("segment_join", lambda x: strings.unsorted_segment_join(x, [1, 1], 2), grid, text([["", ""], ["ac", "bd"]])),
    Example("ngrams", lambda x: strings.ngrams(x, 2), grid, expect=[[b"a b"], [b"c d"]], needs="rank"),
    rows("split", strings.split, words, text(["a", "b", "é"]), [0, 2, 2, 3]),
    rows("bytes_split", strings.bytes_split, text(["é"]), [b"\xc3", b"\xa9"], [0, 2]),
    rows("unicode_split", lambda x: strings.unicode_split(x, "UTF-8"), text(["éa"]), text(["é", "a"]), [0, 2]),
    rows("offsets", lambda x: strings.unicode_decode_with_offsets(x, "UTF-8"), text("éa"), [233, 97], [0, 2]),
    each("transcode", lambda x: strings.unicode_transcode(x, "latin1", "UTF-8"), [b"\xe9"], text(["é"])),
    Example("script", strings.unicode_script, np.int32([97, 0x4E00, 0x378, -1]), expect=[25, 17, 103, -1]),
    rows("cross", lambda x: tf.ragged.cross([x, x[:, :1]]), grid[:1], [b"a_X_a", b"b_X_a"], [0, 2]),
    each("static_table", static_table, ["b", "c"], [[2, -1], 2, [b"a", b"b"], [1, 2]]),
    each("file_table", lambda x: lookup.StaticVocabularyTable(from_file, 1)[x], [["b", "c"]], [[1, 2]]),
    changing("mutable", tf.raw_ops.MutableHashTableV2, {"key_dtype": tf.string}),
    changing("of_tensors", tf.raw_ops.MutableHashTableOfTensorsV2, {"key_dtype": tf.string}),
    changing("dense", dense, {}),
    Example(
        "new_static_table",
        lambda: tf.raw_ops.LookupTableSizeV2(
            table_handle=tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
        ),
        expect=0,
    ),
]
