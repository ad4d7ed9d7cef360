"""`tf.experimental.numpy`."""

from numpy import bool_ as bool_
from numpy import complex64 as complex64
from numpy import complex128 as complex128
from numpy import e as e
from numpy import float16 as float16
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import iinfo as iinfo
from numpy import inf as inf
from numpy import int8 as int8
from numpy import int16 as int16
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import newaxis as newaxis
from numpy import pi as pi
from numpy import uint8 as uint8
from numpy import uint16 as uint16
from numpy import uint32 as uint32
from numpy import uint64 as uint64

from tensorbrook.api.experimental.numpy import random as random
from tensorbrook.core import tensor as _tensor
from tensorbrook.lib.math import arithmetic as _arithmetic
from tensorbrook.lib.math import elementwise as _each
from tensorbrook.lib.numpy import math as _math
from tensorbrook.lib.numpy.arrays import arange as arange
from tensorbrook.lib.numpy.arrays import array as array
from tensorbrook.lib.numpy.arrays import concatenate as concatenate
from tensorbrook.lib.numpy.arrays import copy as copy
from tensorbrook.lib.numpy.arrays import expand_dims as expand_dims
from tensorbrook.lib.numpy.arrays import full as full
from tensorbrook.lib.numpy.arrays import ones as ones
from tensorbrook.lib.numpy.arrays import ones_like as ones_like
from tensorbrook.lib.numpy.arrays import ravel as ravel
from tensorbrook.lib.numpy.arrays import reshape as reshape
from tensorbrook.lib.numpy.arrays import select as select
from tensorbrook.lib.numpy.arrays import squeeze as squeeze
from tensorbrook.lib.numpy.arrays import stack as stack
from tensorbrook.lib.numpy.arrays import transpose as transpose
from tensorbrook.lib.numpy.arrays import where as where
from tensorbrook.lib.numpy.arrays import zeros as zeros
from tensorbrook.lib.numpy.arrays import zeros_like as zeros_like
from tensorbrook.lib.numpy.behavior import experimental_enable_numpy_behavior as experimental_enable_numpy_behavior
from tensorbrook.lib.numpy.math import amax as amax
from tensorbrook.lib.numpy.math import amin as amin
from tensorbrook.lib.numpy.math import clip as clip
from tensorbrook.lib.numpy.math import divide as divide
from tensorbrook.lib.numpy.math import matmul as matmul
from tensorbrook.lib.numpy.math import maximum as maximum
from tensorbrook.lib.numpy.math import mean as mean
from tensorbrook.lib.numpy.math import minimum as minimum
from tensorbrook.lib.numpy.math import prod as prod
from tensorbrook.lib.numpy.promotion import asarray as asarray
from tensorbrook.lib.numpy.promotion import finfo as finfo
from tensorbrook.lib.numpy.promotion import promote_types as promote_types
from tensorbrook.lib.numpy.promotion import result_type as result_type

ndarray = _tensor.Tensor
max, min, sum, true_divide = _math.max_, _math.min_, _math.sum_, divide
add, multiply = _math.binary(_each.add, _each.logical_or), _math.binary(_each.multiply, _each.logical_and)
subtract, power = _math.binary(_each.subtract), _math.binary(_each.pow_)
abs = absolute = _math.unary(_arithmetic.abs_, asarray)
negative, square = _math.unary(_each.negative, asarray), _math.unary(_each.square, asarray)
exp, expm1, log, log1p, sqrt = map(_math.unary, (_each.exp, _each.expm1, _each.log, _each.log1p, _each.sqrt))
cos, sin, tan, tanh = map(_math.unary, (_each.cos, _each.sin, _each.tan, _each.tanh))
