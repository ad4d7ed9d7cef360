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
