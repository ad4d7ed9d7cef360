"""`tf.compat.v1.python_io`."""

from tensorbrook.lib.io.records import TFRecordCompressionType as TFRecordCompressionType
from tensorbrook.lib.io.records import TFRecordOptions as TFRecordOptions
from tensorbrook.lib.io.records import TFRecordWriter as TFRecordWriter
from tensorbrook.lib.io.records import tf_record_iterator as tf_record_iterator
