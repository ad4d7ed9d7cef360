"""`tf.strings`."""

from tensorbrook.lib.strings.elementwise import as_string as as_string
from tensorbrook.lib.strings.elementwise import length as length
from tensorbrook.lib.strings.elementwise import lower as lower
from tensorbrook.lib.strings.elementwise import regex_full_match as regex_full_match
from tensorbrook.lib.strings.elementwise import regex_replace as regex_replace
from tensorbrook.lib.strings.elementwise import strip as strip
from tensorbrook.lib.strings.elementwise import substr as substr
from tensorbrook.lib.strings.elementwise import to_hash_bucket as to_hash_bucket
from tensorbrook.lib.strings.elementwise import to_hash_bucket_fast as to_hash_bucket_fast
from tensorbrook.lib.strings.elementwise import to_hash_bucket_strong as to_hash_bucket_strong
from tensorbrook.lib.strings.elementwise import to_number as to_number
from tensorbrook.lib.strings.elementwise import unicode_script as unicode_script
from tensorbrook.lib.strings.elementwise import unicode_transcode as unicode_transcode
from tensorbrook.lib.strings.elementwise import upper as upper
from tensorbrook.lib.strings.formatting import format_ as _format
from tensorbrook.lib.strings.joining import join as join
from tensorbrook.lib.strings.joining import ngrams as ngrams
from tensorbrook.lib.strings.joining import reduce_join as reduce_join
from tensorbrook.lib.strings.joining import unicode_encode as unicode_encode
from tensorbrook.lib.strings.joining import unsorted_segment_join as unsorted_segment_join
from tensorbrook.lib.strings.splitting import bytes_split as bytes_split
from tensorbrook.lib.strings.splitting import split as split
from tensorbrook.lib.strings.splitting import unicode_decode as unicode_decode
from tensorbrook.lib.strings.splitting import unicode_decode_with_offsets as unicode_decode_with_offsets
from tensorbrook.lib.strings.splitting import unicode_split as unicode_split
from tensorbrook.lib.strings.splitting import unicode_split_with_offsets as unicode_split_with_offsets

format = _format
