"""Arithmetic, transcendental functions, comparisons, logic and casts."""

import operator

import ml_dtypes
import numpy as np
from scipy import special

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(1)
inf, nan = np.inf, np.nan
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 3, inf, -inf, nan])

# The function, its reference, and where it is smooth.
HOLOMORPHIC = {
    "negative": (np.negative, -2, 2),
    "reciprocal": (np.reciprocal, 0.5, 2),
    "square": (np.square, -2, 2),
    "sqrt": (np.sqrt, 0.2, 4),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 0.2, 4),
    "exp": (np.exp, -2, 2),
    "expm1": (np.expm1, -2, 2),
    "log": (np.log, 0.2, 4),
    "log1p": (np.log1p, -0.5, 4),
    "tanh": (np.tanh, -3, 3),
    "sigmoid": (lambda x: 0.5 + 0.5 * np.tanh(x / 2), -5, 5),
    "sin": (np.sin, -7, 7),
    "cos": (np.cos, -7, 7),
    "tan": (np.tan, -1, 1),
    "asin": (np.arcsin, -0.9, 0.9),
    "acos": (np.arccos, -0.9, 0.9),
    "atan": (np.arctan, -3, 3),
    "sinh": (np.sinh, -2, 2),
    "cosh": (np.cosh, -2, 2),
    "asinh": (np.arcsinh, -3, 3),
    "acosh": (np.arccosh, 1.2, 4),
    "atanh": (np.arctanh, -0.9, 0.9),
}
REAL = {
    "abs": (np.abs, -2, 2),
    "sign": (np.sign, -2, 2),
    "floor": (np.floor, -4, 4),
    "ceil": (np.ceil, -4, 4),
    "round": (np.round, -4, 4),
    "softplus": (lambda x: np.logaddexp(x, 0), -5, 5),
    "log_sigmoid": (special.log_expit, -5, 5),
    "erf": (special.erf, -2, 2),
    "erfc": (special.erfc, -2, 2),
    "erfinv": (special.erfinv, -0.9, 0.9),
    "erfcinv": (special.erfcinv, 0.1, 1.9),
    "ndtri": (special.ndtri, 0.1, 0.9),
    "lgamma": (lambda x: special.gammaln(np.where(np.isinf(x), inf, x)), 0.5, 5),
    "digamma": (lambda x: special.digamma(x + 0), 0.5, 5),  # TensorFlow takes -0 for 0
}
BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "pow": np.power,
    "squared_difference": lambda x, y: (x - y) * np.conj(x - y),
    "divide_no_nan": lambda x, y: np.where(y == 0, 0, x / y),
    "multiply_no_nan": lambda x, y: np.where(y == 0, 0, x * y),
    "xdivy": lambda x, y: np.where(x == 0, 0, x / y),
    "xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    "xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
}
REAL_BINARY = {
    "maximum": np.maximum,
    "minimum": np.minimum,
    "atan2": np.arctan2,
    "floordiv": lambda x, y: np.floor(x / y),
    "floormod": np.mod,
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
EXPONENTS = [0, 1, 2, 3, 7, -1, -2, 0.5, -0.5, 1.5, -2.5, 0.3]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
CASTABLE = [*INTEGERS, np.bool_, np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def each(functions):
    return lambda *inputs: [function(*inputs) for function in functions]


def named(names):
    return each([getattr(tf.math, name) for name in names])


def both_ways(name, function, *inputs, **options):
    """An example whose function is written with operators alone, so that NumPy can run it too."""
    return Example(name, function, *inputs, expect=function, **options)


def extremes(dtype):
    info = np.iinfo(dtype)
    return np.array([info.min, info.max, 1, 2, 7, info.max - 6, *([-1, -2, -7] if info.min else [])], dtype)


def truncated_division(x, y):
    quotient = np.sign(x) * np.sign(y) * (np.abs(x) // np.abs(y))
    return [quotient, x - quotient * y]


def c_power(x, exponent):
    """With an exponent for each element, NumPy takes none of its shortcuts."""
    return np.power(x, np.full_like(x, exponent))


EXAMPLES = [
    *(
        Example(name, getattr(tf.math, name), draw.uniform(low, high, 3, 7), expect=reference)
        for name, (reference, low, high) in (HOLOMORPHIC | REAL).items()
    ),
    *(
        Example(f"complex_{name}", getattr(tf.math, name), 0.6 * draw.complex(5), expect=reference)
        for name, (reference, _, _) in (HOLOMORPHIC | {name: REAL[name] for name in ("abs", "sign")}).items()
    ),
    *(
        Example(name, getattr(tf.math, name), draw.uniform(0.5, 3, 3, 1, 5), draw.uniform(0.5, 3, 2, 1), expect=formula)
        for name, formula in (BINARY | REAL_BINARY).items()
    ),
    *(
        Example(f"complex_{name}", getattr(tf.math, name), draw.complex(2, 3), draw.complex(3), expect=formula)
        for name, formula in BINARY.items()
    ),
    Example(
        "unary_special_values",
        named(HOLOMORPHIC | REAL),
        SPECIAL,
        expect=each([reference for reference, _, _ in (HOLOMORPHIC | REAL).values()]),
        order=0,
    ),
    Example(
        "binary_special_values",
        named(BINARY | REAL_BINARY),
        SPECIAL[:, None],
        SPECIAL,
        expect=each((BINARY | REAL_BINARY).values()),
        order=0,
    ),
    Example("empty", named(BINARY), draw.normal(0, 3), draw.normal(3), expect=each(BINARY.values())),
    *(
        Example(
            f"half_precision_{dtype.__name__}",
            lambda x, y: tf.tanh(x * y + 1) / 3,
            draw.normal(19, dtype=dtype),
            draw.normal(19, dtype=dtype),
            expect=lambda x, y: (np.tanh(x * y + 1) / 3).astype(x.dtype),
            order=0,
        )
        for dtype in (np.float16, ml_dtypes.bfloat16)
    ),
    both_ways(
        "reflected_operators", lambda x: [1 + x, 1 - x, 2 * x, 1 / x, 2**x, 7 % x, abs(-x)], draw.uniform(1, 3, 5)
    ),
    Example(
        "literal_powers",
        lambda x: [x**exponent for exponent in EXPONENTS],
        SPECIAL,
        expect=lambda x: [c_power(x, exponent) for exponent in EXPONENTS],
        order=0,
    ),
    both_ways("powers_at_zero", lambda x: x**0 + x**1 + x**2 + x**3, np.float32([0, -1.5, 2])),
    both_ways("integer_powers", lambda x, y: [x**y, x**5], np.int32([[-3], [0], [1], [7]]), np.int32([0, 1, 2, 31])),
    *(
        both_ways(
            f"wrapping_{dtype.__name__}",
            lambda x, y: [x + y, x - y, x * y, x // y, x % y, x & y, x | y, x ^ y, ~x, x < y],
            extremes(dtype)[:, None],
            extremes(dtype)[1:],
        )
        for dtype in (np.int8, np.int32, np.int64, np.uint8, np.uint64)
    ),
    *(
        Example(
            f"truncated_division_{dtype.__name__}",
            lambda x, y: [tf.truncatediv(x, y), tf.truncatemod(x, y)],
            np.array([[7], [-7], [1]], dtype),
            np.array([2, -2, 5], dtype),
            expect=truncated_division,
        )
        for dtype in (np.int32, np.float32)
    ),
    Example(
        "integer_true_division",
        lambda x, y: [x / 2, y / y, tf.math.divide_no_nan(x, 0)],
        np.int32([7, -7]),
        np.int8([3]),
        expect=[np.float64([3.5, -3.5]), np.float32([1]), np.float64([0, 0])],
    ),
    Example(
        "integer_signs",
        named(["abs", "sign", "negative", "square", "round"]),
        extremes(np.int32),
        expect=each([np.abs, np.sign, np.negative, np.square, np.round]),
    ),
    Example("round_to_even", tf.round, np.float32([0.5, 1.5, -2.5]), expect=np.float32([0, 2, -2]), order=0),
    Example(
        "add_n", lambda x, y: tf.add_n([x, y, x]), draw.normal(2, 3), draw.normal(2, 3), expect=lambda x, y: 2 * x + y
    ),
    Example(
        "polyval",
        lambda x: tf.math.polyval([tf.constant(c, x.dtype) for c in (2, -1, 3)], x),
        draw.normal(4),
        expect=lambda x: 2 * x * x - x + 3,
    ),
    both_ways("comparisons", each(COMPARISONS), SPECIAL[:, None], SPECIAL, order=0),
    both_ways(
        "strings", lambda x, y: [x == y, x != y, x + y], np.array([b"a", b"a\0", b""], object), np.array([b"a"], object)
    ),
    Example(
        "equality_of_other_shapes",
        lambda x, y: [x == y, x != y],
        np.int32([1, 2]),
        np.int32([1, 2, 3]),
        expect=[False, True],
        needs="shape",
    ),
    Example(
        "classify",
        named(["is_nan", "is_inf", "is_finite"]),
        SPECIAL,
        expect=each([np.isnan, np.isinf, np.isfinite]),
        order=0,
    ),
    both_ways("logic", lambda x, y: [x & y, x | y, x ^ y, ~x, x == y, True & x], draw.bools(4, 1), draw.bools(9)),
    Example(
        "shifts",
        lambda x, y: [tf.bitwise.left_shift(x, y), tf.bitwise.right_shift(x, y)],
        np.int32([1, 1, -8, -8]),
        np.int32([40, -1, 2, 40]),
        expect=[np.int32([-(2**31), 1, -32, 0]), np.int32([0, 1, -2, -1])],
    ),
    *(
        Example(
            f"cast_from_{source.__name__}",
            lambda x: [tf.cast(x, target) for target in CASTABLE],
            np.array([0, 1, 2.75, 100, 127.5]).astype(source),
            expect=lambda x: [x.astype(target) for target in CASTABLE],
            order=0,
        )
        for source in CASTABLE
    ),
    Example(
        "cast_out_of_range",
        lambda x: [tf.cast(x, target) for target in (tf.int32, tf.uint8, tf.uint32, tf.int64, tf.uint64, tf.bool)],
        np.float32([nan, inf, 3e9, -1.5, 300, 2.0**63]),
        expect=[
            np.int32([-(2**31), -(2**31), -(2**31), -1, 300, -(2**31)]),
            np.uint8([0, 0, 0, 255, 44, 0]),
            np.uint32([0, 0, 3 * 10**9, 2**32 - 1, 300, 0]),
            np.int64([-(2**63), -(2**63), 3 * 10**9, -1, 300, -(2**63)]),
            np.uint64([2**63, 2**63, 3 * 10**9, 2**64 - 1, 300, 2**63]),
            np.ones(6, bool),
        ],
        order=0,
    ),
    Example(
        "cast_through_complex",
        lambda x, z: [tf.cast(x, z.dtype) * z, tf.cast(z, x.dtype)],
        draw.normal(3),
        draw.complex(3),
        expect=lambda x, z: [x * z, z.real],
    ),
    Example(
        "saturate_cast",
        lambda x: [tf.saturate_cast(x, target) for target in (tf.int32, tf.uint8, tf.float16)],
        np.float32([1e20, -1e20, 7.5]),
        expect=[np.int32([2147483520, -(2**31), 7]), np.uint8([255, 0, 7]), np.float16([65504, -65504, 7.5])],
        order=0,
    ),
    Example("complex", tf.complex, draw.normal(2, 3), draw.normal(3), expect=lambda x, y: x + 1j * y),
    *(
        Example(
            f"parts_of_{x.dtype}",
            named(["real", "imag", "conj", "angle"]),
            x,
            expect=each([np.real, np.imag, np.conj, np.angle]),
        )
        for x in (draw.complex(5), draw.normal(5))
    ),
]
