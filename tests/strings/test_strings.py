"""`tf.strings` and crosses. The hashes and the odd cases were recorded from TensorFlow 2.22."""

import numpy as np
import pytest

import tensorbrook as tf

strings, ragged = tf.strings, tf.ragged.constant
Invalid = tf.errors.InvalidArgumentError


def value(x):
    return x.to_list() if isinstance(x, tf.RaggedTensor) else np.asarray(x).tolist()


@pytest.mark.parametrize("copies", [1, 12], ids=["as integers", "as arrays"])
@pytest.mark.parametrize(
    ("function", "buckets"),
    [
        (strings.to_hash_bucket_fast, "7258 2223 7869 6710 8019 7231 6943 5225 7209 6469 2317 5757 2588 3960 9008"),
        (strings.to_hash_bucket, "9575 3387 7336 9102 2855 3593 6527 2238 7631 7855 56 5175 9746 4548 2137"),
        (
            lambda x, count: strings.to_hash_bucket_strong(x, count, [1, 2]),
            "3460 751 3145 5306 6115 4439 4050 5206 1707 5995 7186 1720 4866 6933 29",
        ),
    ],
)
def test_hashes_on_both_sides_of_each_change_of_path(function, buckets, copies):
    given = [bytes(range(length)) for length in (0, 1, 3, 4, 7, 8, 16, 17, 32, 33, 64, 65, 128, 129, 200)]
    assert value(function(given * copies, 10007)) == list(map(int, buckets.split())) * copies


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda: strings.split(["a,,b", ""], ","), [[b"a", b"", b"b"], [b""]]),
        (lambda: strings.split([" a  b c", "d"], maxsplit=1), [[b"a", b"b c"], [b"d", b""]]),
        (lambda: strings.split([["a b"], [""]]), [[[b"a", b"b"]], [[]]]),
        (lambda: strings.split([]), []),
        (lambda: tf.compat.v1.string_split(["a,b c", ""], ", ").values, [b"a", b"b", b"c"]),
        (lambda: strings.lower(b"A\0B\0", "utf-8"), b"a\0b\0"),
        (lambda: strings.substr(["aé漢b"], -3, 2, "UTF8_CHAR"), ["é漢".encode()]),
        (lambda: strings.substr("aéb", 1, -1, "UTF8_CHAR"), "éb".encode()),
        (lambda: strings.substr(ragged([["abc"], []]), -2, 2), [[b"bc"], []]),
        (lambda: strings.reduce_join([["a", "b"], ["c", "d"]], [0, 1]), b"acbd"),
        (lambda: strings.reduce_join(ragged([["a", "b"], [], ["c"]]), 0, separator="-"), [b"a-c", b"b"]),
        (lambda: strings.reduce_join(ragged([["", "a", ""], []]), 1, separator="-"), [b"a-", b""]),
        (lambda: strings.join([ragged([["a"], []]), "!"]), [[b"a!"], []]),
        (lambda: strings.ngrams(ragged([["a"], []]), [1, 2], "", ("<", ">")), [[b"a", b"<a", b"a>"], [b"<>"]]),
        (lambda: strings.ngrams(ragged([["a"], []]), 5, "", "$", 1, True), [[b"$a$"], []]),
        (lambda: strings.ngrams(tf.zeros([2, 0], tf.string), 2), [[], []]),
        (lambda: strings.as_string([np.inf, -1.5], 1, width=5, fill="0"), [b"  inf", b"-01.5"]),
        (lambda: strings.as_string([True, False]), [b"true", b"false"]),
        (lambda: strings.to_number(["0x1p3", "1e39", "1.00000005960464477539062500001"]), [8, np.inf, 1 + 2**-23]),
        (lambda: strings.to_number("18446744073709551615", tf.uint64), 2**64 - 1),
        (lambda: strings.format("{}!", ragged([[1, 2, 3], [], [4]]), summarize=1), b"[[1, ..., 3], ..., [4]]!"),
        (lambda: strings.unicode_decode([b"a\xe2\x82", b"\xac"], "UTF-8"), [[97, 0xFFFD], [0xFFFD]]),
        (lambda: strings.unicode_decode_with_offsets(b"a\xe2\x82b", "UTF-8", "ignore")[1], [0, 3]),
        (lambda: strings.unicode_decode([b"\0a", b"\xff\xfea\0"], "UTF-16"), [[97], [97]]),
        (lambda: strings.unicode_transcode("a\t", "UTF-8", "UTF-16-BE", "replace", 63, True), b"\0a\0?"),
        (lambda: strings.unicode_encode(ragged([[0xD800, 97], [-1]]), "UTF-8", "ignore"), [b"a", b""]),
        (lambda: strings.unicode_script([0x1F600, 0x10400, 0x110000]), [0, 9, -1]),
        (lambda: tf.fingerprint([[1, 2]]), [[76, 18, 253, 133, 168, 204, 240, 10]]),
        (lambda: tf.sparse.cross_hashed([tf.constant([["a", "b"]]), tf.constant([[7]])], 10007).values, [6871, 88]),
        (lambda: tf.sparse.cross([tf.constant([["a"]]), tf.SparseTensor([[0, 0]], [7], [1, 1])]).values, [b"7_X_a"]),
        (lambda: tf.ragged.cross([[["a"], ["b"]], ragged([[1, 2], []])]), [[b"a_X_1", b"a_X_2"], []]),
    ],
)
def test_result(compute, expected):
    assert value(compute()) == expected


@pytest.mark.parametrize(
    ("compute", "kind", "cause"),
    [
        (lambda: strings.to_number(["1", "1_0"]), Invalid, "'1_0'"),
        (lambda: strings.to_number("2147483648", tf.int32), Invalid, "int32"),
        (lambda: strings.substr(["abc", "d"], 2, 1), Invalid, "pos 2 is out of range for the string 'd'"),
        (lambda: strings.unicode_decode(["a", b"\xff"], "UTF-8", "strict"), Invalid, "xff"),
        (lambda: strings.unicode_decode("a", "hex"), Invalid, "encoding 'hex'"),
        (lambda: strings.unicode_encode([0x110000], "UTF-8", "strict"), Invalid, "1114112"),
        (lambda: strings.as_string(1, precision=2), Invalid, "for floats"),
        (lambda: strings.as_string(1, fill="s%"), Invalid, "fill"),
        (lambda: strings.join([["a"], ["b", "c"]]), Invalid, "must match"),
        (lambda: strings.to_hash_bucket_fast("a", 0), Invalid, "num_buckets"),
        (lambda: strings.lower([1]), TypeError, "string"),
        (lambda: strings.ngrams(["a"], 0), ValueError, "ngram_width"),
        (lambda: strings.format("{}", []), ValueError, "placeholders"),
        (lambda: tf.ragged.cross([[[1]], [[1], [2]]]), Invalid, "same number of rows"),
    ],
)
def test_refusal(compute, kind, cause):
    with pytest.raises(kind, match=cause):
        compute()
