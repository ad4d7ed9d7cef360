"""`tf.compat`."""

from typing import TYPE_CHECKING

from tensorbrook.lib.text import as_bytes as as_bytes
from tensorbrook.lib.text import as_str_any as as_str_any
from tensorbrook.lib.text import as_text as as_text
from tensorbrook.lib.text import path_to_str as path_to_str

if TYPE_CHECKING:
    from tensorbrook.api.compat import v1 as v1
    from tensorbrook.api.compat import v2 as v2

as_str = as_text
bytes_or_text_types = (bytes, str)
