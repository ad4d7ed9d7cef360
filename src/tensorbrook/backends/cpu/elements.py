"""The elementwise primitives as vector instructions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from tensorbrook.backends.cpu import derived_math, vmath
from tensorbrook.backends.cpu.ir import Function, Reg
from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.prim.reduction import identity
from tensorbrook.prim.values import Map

_OPERATORS: dict[str, Callable[..., Reg]] = {
    "copy": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_FLOAT_INTRINSICS = {"abs": "fabs", "round": "roundeven"} | {
    x: x for x in ("sqrt", "floor", "ceil", "trunc", "copysign")
}
_PREDICATES = {  # for floats, signed and unsigned integers
    "less": ("olt", "slt", "ult"),
    "less_equal": ("ole", "sle", "ule"),
    "equal": ("oeq", "eq", "eq"),
    "not_equal": ("une", "ne", "ne"),
}


def in_memory(dtype: DType) -> str:
    """The LLVM type of an element in a buffer. Half-precision floats are just bits until they are cast."""
    return {dtypes.float32: "float", dtypes.float64: "double"}.get(dtype, f"i{8 * dtype.size}")


def in_register(dtype: DType) -> str:
    """The LLVM type of a lane."""
    return "i1" if dtype.is_bool else in_memory(dtype)


def literal(f: Function, dtype: DType, number: object, lanes: int = 1) -> Reg:
    """`number` in every lane."""
    scalar = np.array(number, dtype.numpy)
    return f.constant(in_register(dtype), (scalar.view(np.uint16) if dtype in dtypes.HALVES else scalar).item(), lanes)


def apply(value: Map, operands: Sequence[Reg]) -> Reg:
    """The elements of `value`, from those of its operands."""
    f = operands[0].f
    if value.function == "cast":
        return cast(operands[0], value.operands[0].dtype, value.dtype)
    if value.function == "bitcast":
        return f.convert("bitcast", operands[0], in_register(value.dtype))
    if value.function == "select":
        return f.select(*operands)
    return combine(value.function, value.operands[0].dtype, *operands)


def combine(function: str, dtype: DType, *operands: Reg) -> Reg:
    """A function whose operands all have `dtype`."""
    if function in _OPERATORS:
        return _OPERATORS[function](*operands)
    if function in _PREDICATES:
        predicate = _PREDICATES[function][0 if dtype.is_floating else 1 if dtype.kind == "int" else 2]
        return operands[0].f.compare(predicate, *operands)
    return _on_floats(function, *operands) if dtype.is_floating else _on_integers(function, dtype, *operands)


def _on_floats(function: str, *operands: Reg) -> Reg:
    f = operands[0].f
    if function in ("maximum", "minimum"):
        kept, other = operands if operands[1].number is None else operands[::-1]
        result = f.select(f.compare("ogt" if function == "maximum" else "olt", kept, other), kept, other)
        never_nan = kept.number is not None and kept.number == kept.number
        return result if never_nan else f.select(f.compare("uno", kept, kept), kept, result)
    if function == "divide":
        return operands[0] / operands[1]
    if function in _FLOAT_INTRINSICS:
        return f.intrinsic(_FLOAT_INTRINSICS[function], *operands)
    if function in derived_math.FUNCTIONS:
        return derived_math.FUNCTIONS[function](*operands)
    return vmath.from_libm(function, *operands)


def _on_integers(function: str, dtype: DType, x: Reg, y: Reg | None = None) -> Reg:
    f, sign = x.f, "s" if dtype.kind == "int" else "u"
    if function == "abs":
        return f.intrinsic("smax", x, -x) if sign == "s" else x
    if y is not None and function in ("maximum", "minimum"):
        return f.intrinsic(sign + function[:3], x, y)
    if y is not None and function in ("shift_left", "shift_right"):
        count = y & (8 * dtype.size - 1)  # a longer shift would be undefined
        return f.binary("shl" if function == "shift_left" else "ashr" if sign == "s" else "lshr", x, count)
    if y is not None and function in ("divide", "remainder"):
        opcode = sign + function[:3]
        if y.number not in (None, 0, -1):
            return f.binary(opcode, x, y)
        # The processor traps on a zero divisor, and on the lowest value over -1.
        negates = f.compare("eq", y, -1) if sign == "s" else f.constant("i1", 0)
        result = f.binary(opcode, x, f.select(f.compare("eq", y, 0) | negates, 1, y))
        return f.select(negates, -result, result)
    raise TypeError(f"There is no primitive {function} for {dtype.name}")


def cast(x: Reg, source: DType, target: DType) -> Reg:
    """`x` as another dtype. Half precision converts only to and from float32."""
    f, element = x.f, in_register(target)
    if source in dtypes.HALVES:
        return _from_half(x, source)
    if target in dtypes.HALVES:
        return _to_half(x, target)
    if target.is_bool:
        return f.compare("une" if source.is_floating else "ne", x, 0)
    if source.is_floating:
        if target.is_floating:
            return f.convert("fpext" if target.size > source.size else "fptrunc", x, element)
        return _truncated(x, target)
    if target.is_floating:
        return f.convert("sitofp" if source.kind == "int" else "uitofp", x, element)
    widens = source.is_bool or target.size > source.size
    return f.convert("trunc" if not widens else "sext" if source.kind == "int" else "zext", x, element)


def _truncated(x: Reg, target: DType) -> Reg:
    """As x86 does it: through a signed integer of at least 32 bits, which is its lowest value if out of range."""
    f, bits = x.f, 64 if target.size == 8 or target is dtypes.uint32 else 32
    limit = 2.0 ** (bits - 1)
    fits = f.compare("olt", f.intrinsic("fabs", x), limit)
    result = f.select(fits, f.convert("fptosi", x, f"i{bits}"), -int(limit))
    if target is dtypes.uint64:
        high = f.select(f.compare("olt", x, 2 * limit), f.convert("fptoui", x, "i64"), 0)
        return f.select(f.compare("oge", x, limit), high, result)
    return f.convert("trunc", result, in_register(target))


def _from_half(x: Reg, source: DType) -> Reg:
    f = x.f
    if source is dtypes.float16:
        return f.convert("fpext", f.convert("bitcast", x, "half"), "float")
    return f.convert("bitcast", f.convert("zext", x, "i32") << 16, "float")


def _to_half(x: Reg, target: DType) -> Reg:
    f = x.f
    if target is dtypes.float16:
        return f.convert("bitcast", f.convert("fptrunc", x, "half"), "i16")
    bits = f.convert("bitcast", x, "i32")
    to_even = bits + ((bits >> 16) & 1) + 0x7FFF
    return f.convert("trunc", f.select(f.compare("uno", x, x), bits | 0x400000, to_even) >> 16, "i16")


def neutral(f: Function, function: str, dtype: DType, lanes: int) -> Reg:
    """What a reduction starts from."""
    return literal(f, dtype, identity(function, dtype), lanes)


def padded(x: Reg, function: str, dtype: DType, lanes: int) -> Reg:
    """`x`, with further lanes that a reduction ignores."""
    if x.lanes == lanes:
        return x
    return x.f.shuffle(x, neutral(x.f, function, dtype, x.lanes), [min(lane, x.lanes) for lane in range(lanes)])


def across_lanes(function: str, dtype: DType, x: Reg) -> Reg:
    """All the lanes combined into one, by halves."""
    x = padded(x, function, dtype, 1 << (x.lanes - 1).bit_length())
    while x.lanes > 1:
        half = x.lanes // 2
        x = combine(function, dtype, x.f.shuffle(x, x, range(half)), x.f.shuffle(x, x, range(half, x.lanes)))
    return x


def load(pointer: Reg, dtype: DType, lanes: int, places: Sequence[int] = (), *, changing: bool = False) -> Reg:
    """Elements from a buffer."""
    x = pointer.f.load(pointer, in_memory(dtype), lanes, places, changing=changing)
    return x.f.compare("ne", x, 0) if dtype.is_bool else x


def store(pointer: Reg, x: Reg, lanes: int, places: Sequence[int] = ()) -> None:
    """Elements to a buffer."""
    x.f.store(pointer, x.f.widened(x.f.convert("zext", x, "i8") if x.element == "i1" else x, lanes), places)


def update(pointer: Reg, function: str, dtype: DType, x: Reg, lanes: int, places: Sequence[int] = ()) -> None:
    """Combine elements into those of a buffer, or "replace" them."""
    if function != "replace":
        x = combine(function, dtype, load(pointer, dtype, lanes, places, changing=True), x)
    store(pointer, x, lanes, places)
