"""`tf.custom_ops`, which TensorFlow does not have: define an op in Python. See docs/custom-ops.md."""

from tensorbrook import prim as prim
from tensorbrook.core.errors import OperandError as OperandError
from tensorbrook.core.op import Effect as Effect
from tensorbrook.core.shapes import TensorType as TensorType
from tensorbrook.core.storage import lock as lock
from tensorbrook.lib.custom_ops import AnyArray as AnyArray
from tensorbrook.lib.custom_ops import Array as Array
from tensorbrook.lib.custom_ops import CustomOp as CustomOp
from tensorbrook.lib.custom_ops import Handle as Handle
from tensorbrook.lib.custom_ops import Indices as Indices
from tensorbrook.lib.custom_ops import Mask as Mask
from tensorbrook.lib.custom_ops import Static as Static
from tensorbrook.lib.custom_ops import elementwise as elementwise
from tensorbrook.lib.custom_ops import op as op
from tensorbrook.lib.custom_ops import temporary as temporary
