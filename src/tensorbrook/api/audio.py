"""`tf.audio`."""

from tensorbrook.lib.audio import decode_wav as decode_wav
from tensorbrook.lib.audio import encode_wav as encode_wav
