"""`tf.dtypes`."""

from typing import TYPE_CHECKING

from tensorbrook.core.dtypes import DType as DType
from tensorbrook.core.dtypes import as_dtype as as_dtype
from tensorbrook.core.dtypes import bfloat16 as bfloat16
from tensorbrook.core.dtypes import bool_ as _bool
from tensorbrook.core.dtypes import complex64 as complex64
from tensorbrook.core.dtypes import complex128 as complex128
from tensorbrook.core.dtypes import float16 as float16
from tensorbrook.core.dtypes import float32 as float32
from tensorbrook.core.dtypes import float64 as float64
from tensorbrook.core.dtypes import int8 as int8
from tensorbrook.core.dtypes import int16 as int16
from tensorbrook.core.dtypes import int32 as int32
from tensorbrook.core.dtypes import int64 as int64
from tensorbrook.core.dtypes import resource as resource
from tensorbrook.core.dtypes import string as string
from tensorbrook.core.dtypes import uint8 as uint8
from tensorbrook.core.dtypes import uint16 as uint16
from tensorbrook.core.dtypes import uint32 as uint32
from tensorbrook.core.dtypes import uint64 as uint64
from tensorbrook.core.dtypes import variant as variant
from tensorbrook.lib.math.casts import cast as cast
from tensorbrook.lib.math.casts import complex_ as _complex
from tensorbrook.lib.math.casts import saturate_cast as saturate_cast

if TYPE_CHECKING:
    from tensorbrook.api.dtypes import experimental as experimental
    from tensorbrook.core.dtypes import QUANTIZED_DTYPES as QUANTIZED_DTYPES
    from tensorbrook.core.dtypes import qint8 as qint8
    from tensorbrook.core.dtypes import qint16 as qint16
    from tensorbrook.core.dtypes import qint32 as qint32
    from tensorbrook.core.dtypes import quint8 as quint8
    from tensorbrook.core.dtypes import quint16 as quint16


complex = _complex
bool, half, double = _bool, float16, float64
