"""`tf.io`."""

from typing import TYPE_CHECKING

from tensorbrook.lib.binary import decode_base64 as decode_base64
from tensorbrook.lib.binary import decode_raw as decode_raw
from tensorbrook.lib.binary import encode_base64 as encode_base64
from tensorbrook.lib.binary import read_file as read_file
from tensorbrook.lib.binary import write_file as write_file

if TYPE_CHECKING:
    from tensorbrook.api.io import gfile as gfile
    from tensorbrook.lib.image.codecs import decode_and_crop_jpeg as decode_and_crop_jpeg
    from tensorbrook.lib.image.codecs import decode_bmp as decode_bmp
    from tensorbrook.lib.image.codecs import decode_gif as decode_gif
    from tensorbrook.lib.image.codecs import decode_image as decode_image
    from tensorbrook.lib.image.codecs import decode_jpeg as decode_jpeg
    from tensorbrook.lib.image.codecs import decode_png as decode_png
    from tensorbrook.lib.image.codecs import decode_webp as decode_webp
    from tensorbrook.lib.image.codecs import encode_jpeg as encode_jpeg
    from tensorbrook.lib.image.codecs import encode_png as encode_png
    from tensorbrook.lib.image.codecs import extract_jpeg_shape as extract_jpeg_shape
    from tensorbrook.lib.image.codecs import is_jpeg as is_jpeg
    from tensorbrook.lib.io.csv_fields import decode_csv as decode_csv
    from tensorbrook.lib.io.features import FixedLenFeature as FixedLenFeature
    from tensorbrook.lib.io.features import FixedLenSequenceFeature as FixedLenSequenceFeature
    from tensorbrook.lib.io.features import RaggedFeature as RaggedFeature
    from tensorbrook.lib.io.features import SparseFeature as SparseFeature
    from tensorbrook.lib.io.features import VarLenFeature as VarLenFeature
    from tensorbrook.lib.io.files import decode_compressed as decode_compressed
    from tensorbrook.lib.io.files import match_filenames_once as match_filenames_once
    from tensorbrook.lib.io.files import matching_files as matching_files
    from tensorbrook.lib.io.files import write_graph as write_graph
    from tensorbrook.lib.io.parsing import parse_example as parse_example
    from tensorbrook.lib.io.parsing import parse_sequence_example as parse_sequence_example
    from tensorbrook.lib.io.parsing import parse_single_example as parse_single_example
    from tensorbrook.lib.io.parsing import parse_single_sequence_example as parse_single_sequence_example
    from tensorbrook.lib.io.protos import decode_json_example as decode_json_example
    from tensorbrook.lib.io.protos import decode_proto as decode_proto
    from tensorbrook.lib.io.protos import encode_proto as encode_proto
    from tensorbrook.lib.io.records import TFRecordOptions as TFRecordOptions
    from tensorbrook.lib.io.records import TFRecordWriter as TFRecordWriter
    from tensorbrook.lib.io.tensors import deserialize_many_sparse as deserialize_many_sparse
    from tensorbrook.lib.io.tensors import parse_tensor as parse_tensor
    from tensorbrook.lib.io.tensors import serialize_many_sparse as serialize_many_sparse
    from tensorbrook.lib.io.tensors import serialize_sparse as serialize_sparse
    from tensorbrook.lib.io.tensors import serialize_tensor as serialize_tensor
