"""Parsers, summaries and queues."""

import tempfile
import zlib
from pathlib import Path

import numpy as np

import tensorbrook as tf
from ops.example import Example

io, v1 = tf.io, tf.compat.v1
folder = tempfile.TemporaryDirectory()  # removed when the tests end
Path(folder.name, "a.txt").touch()
writer = tf.summary.create_file_writer(str(Path(folder.name, "events")))
FEATURE = {"int64_list": {"value": [1, 2]}}
RECORD = tf.train.Example(features={"feature": {"x": FEATURE}}).SerializeToString()
SEQUENCE = tf.train.SequenceExample(feature_lists={"feature_list": {"x": {"feature": [FEATURE]}}}).SerializeToString()


def text(value):
    return np.asarray(tf.constant(value, tf.string))


def fixed(records):
    return io.parse_example(records, {"x": io.FixedLenFeature([2], tf.int64)})["x"]


def sequence(records):
    return io.parse_sequence_example(records, None, {"x": io.FixedLenSequenceFeature([2], tf.int64)})[1]["x"]


def sparse_round_trip(values):
    rows = io.serialize_many_sparse(tf.SparseTensor([[0, 1], [2, 0]], values, [3, 2]))
    return tf.sparse.to_dense(io.deserialize_many_sparse(rows, values.dtype, rank=2))


def proto_round_trip(values):
    message = io.encode_proto([2], [values], ["value"], "tensorflow.Int64List")
    return io.decode_proto(message, "tensorflow.Int64List", ["value"], [tf.int64]).values[0]


def summaries(x):
    merged = v1.summary.merge(
        [tf.raw_ops.ScalarSummary(tags="s", values=x), tf.raw_ops.HistogramSummary(tag="h", values=x)]
    )
    with writer.as_default(step=0):
        return tf.summary.write("x", x), tf.summary.experimental.write_raw_pb(merged)


line = tf.queue.FIFOQueue(10, tf.int32, [[]])


def through_a_queue(x):
    line.enqueue(x[0])
    line.enqueue_many((x,))
    tf.queue.FIFOQueue(1, tf.int32).close()
    return line.size(), line.dequeue(), line.dequeue_many(1), line.dequeue_up_to(1), line.is_closed()


def written(x):
    path = str(Path(folder.name, "records"))
    tf.data.experimental.TFRecordWriter(path).write(tf.data.Dataset.from_tensors(tf.reshape(x, [])))
    return tf.strings.length(io.read_file(path))


EXAMPLES = [
    Example("one example", fixed, text(RECORD), expect=[1, 2]),
    Example("examples", fixed, text([RECORD] * 2), expect=[[1, 2]] * 2),
    Example("sequences", sequence, text([SEQUENCE]), expect=[[[1, 2]]]),
    Example(
        "json",
        lambda x: fixed(io.decode_json_example(x)),
        text('{"features": {"feature": {"x": {"int64List": {"value": [3, 4]}}}}}'),
        expect=[3, 4],
    ),
    Example("csv", lambda x: io.decode_csv(x, [0, "?"]), text(['1,"a,b"', "2,"]), expect=[[1, 2], [b"a,b", b"?"]]),
    Example("tensor", lambda x: io.parse_tensor(io.serialize_tensor(x), x.dtype), [[1, 2]], expect=lambda x: x),
    Example("sparse", sparse_round_trip, [5, 6], expect=[[0, 5], [0, 0], [6, 0]]),
    Example("proto", proto_round_trip, [5, -6], expect=lambda x: x),
    Example("compressed", lambda x: io.decode_compressed(x, "ZLIB"), text([zlib.compress(b"ab")]), expect=[b"ab"]),
    Example("matching", lambda: tf.size(io.matching_files(f"{folder.name}/*.txt")), expect=1),
    Example("summaries", summaries, 3, expect=[True, True]),
    Example("queue", through_a_queue, np.int32([4, 5]), expect=[3, 4, [4], [5], False]),
    Example("dataset to records", written, text("ab"), expect=18),
]
