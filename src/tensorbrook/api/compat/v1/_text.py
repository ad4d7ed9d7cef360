"""The string functions that TensorFlow 1 has at its top level."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.lib.strings.elementwise import regex_replace as regex_replace
    from tensorbrook.lib.strings.legacy import reduce_join as reduce_join
    from tensorbrook.lib.strings.legacy import string_join as string_join
    from tensorbrook.lib.strings.legacy import string_split as string_split
    from tensorbrook.lib.strings.legacy import string_strip as string_strip
    from tensorbrook.lib.strings.legacy import string_to_hash_bucket as string_to_hash_bucket
    from tensorbrook.lib.strings.legacy import string_to_hash_bucket_fast as string_to_hash_bucket_fast
    from tensorbrook.lib.strings.legacy import string_to_hash_bucket_strong as string_to_hash_bucket_strong
    from tensorbrook.lib.strings.legacy import string_to_number as string_to_number
    from tensorbrook.lib.strings.legacy import substr as substr
