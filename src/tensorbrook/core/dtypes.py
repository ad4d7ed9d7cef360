"""TensorFlow's element types, and the families of them that ops accept."""

from __future__ import annotations

import builtins
import contextlib
import functools
from typing import Any

import numpy as np

_BY_NAME: dict[str, DType] = {}
_BY_ENUM: dict[int, DType] = {}


class DType:
    """The type of a tensor's elements. There is one instance of each, so `is` compares them."""

    name: str
    as_datatype_enum: int
    kind: str

    def __new__(cls, type_enum: int | DType) -> DType:
        return as_dtype(type_enum)

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy dtype."""
        if self in _NOT_IN_NUMPY:
            import ml_dtypes  # noqa: F401 (it teaches NumPy the name, and is slower to import than all of this package)
        if self.is_quantized:
            return np.dtype([(self.name, self.name.removeprefix("q"))])
        return np.dtype(object if self.kind in ("string", "opaque") else self.name)

    @property
    def as_numpy_dtype(self) -> Any:
        """The NumPy scalar type."""
        return self.numpy.type

    @property
    def base_dtype(self) -> DType:
        """This type: there are no reference types."""
        return self

    @property
    def real_dtype(self) -> DType:
        """The type of the real part."""
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def size(self) -> int:
        """Bytes an element, or 0 where that varies."""
        return 0 if self.numpy.hasobject else self.numpy.itemsize

    @property
    def is_bool(self) -> builtins.bool:
        """Whether this is `bool`."""
        return self.kind == "bool"

    @property
    def is_integer(self) -> builtins.bool:
        """Whether this is a signed or unsigned integer."""
        return self.kind in ("int", "uint")

    @property
    def is_unsigned(self) -> builtins.bool:
        """Whether this is an unsigned integer."""
        return self.kind == "uint"

    @property
    def is_floating(self) -> builtins.bool:
        """Whether this is a real floating-point type."""
        return self.kind == "float"

    @property
    def is_complex(self) -> builtins.bool:
        """Whether this is a complex type."""
        return self.kind == "complex"

    @property
    def is_numeric(self) -> builtins.bool:
        """Whether this is an integer, floating-point or complex type."""
        return self in NUMBERS

    @property
    def is_quantized(self) -> builtins.bool:
        """Whether this is a quantized type. Those have names, for programs that list them, but no tensors."""
        return self.kind == "quantized"

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        """Whether NumPy can hold values of this type."""
        return self.kind != "opaque"

    @property
    def min(self) -> Any:
        """The lowest finite value."""
        return self._range("minimum").min

    @property
    def max(self) -> Any:
        """The highest finite value."""
        return self._range("maximum").max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of image intensities."""
        if self.is_integer:
            return 0, self.max
        if self.is_floating or self.is_bool:
            return 0, 1
        raise ValueError(f"{self.name} has no intensity limits")

    def _range(self, wanted: str) -> Any:
        if self.is_integer:
            return np.iinfo(self.numpy)
        if self.is_floating:
            return finfo(self)
        raise TypeError(f"{self.name} has no {wanted} value")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` names this type."""
        return as_dtype(other) is self

    def __eq__(self, other: object) -> builtins.bool:
        if type(other) is DType or other is None:
            return self is other
        try:
            return as_dtype(other) is self
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


def finfo(dtype: DType) -> Any:
    """The limits of a floating-point type."""
    if dtype not in _NOT_IN_NUMPY:
        return np.finfo(dtype.numpy)
    import ml_dtypes  # slow to import

    return ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]


def _define(name: str, number: int, kind: str) -> DType:
    dtype = object.__new__(DType)
    dtype.name, dtype.as_datatype_enum, dtype.kind = name, number, kind
    _BY_NAME[name] = _BY_ENUM[number] = dtype
    return dtype


float8_e4m3fn = _define("float8_e4m3fn", 25, "float")
float8_e5m2 = _define("float8_e5m2", 24, "float")
float16 = _define("float16", 19, "float")
bfloat16 = _define("bfloat16", 14, "float")
float32 = _define("float32", 1, "float")
float64 = _define("float64", 2, "float")
complex64 = _define("complex64", 8, "complex")
complex128 = _define("complex128", 18, "complex")
int8 = _define("int8", 6, "int")
int16 = _define("int16", 5, "int")
int32 = _define("int32", 3, "int")
int64 = _define("int64", 9, "int")
uint8 = _define("uint8", 4, "uint")
uint16 = _define("uint16", 17, "uint")
uint32 = _define("uint32", 22, "uint")
uint64 = _define("uint64", 23, "uint")
bool_ = _define("bool", 10, "bool")
string = _define("string", 7, "string")
resource = _define("resource", 20, "opaque")
variant = _define("variant", 21, "opaque")
qint8 = _define("qint8", 11, "quantized")
qint16 = _define("qint16", 15, "quantized")
qint32 = _define("qint32", 13, "quantized")
quint8 = _define("quint8", 12, "quantized")
quint16 = _define("quint16", 16, "quantized")
_BY_NAME.update(half=float16, float=float32, double=float64)

QUARTERS = frozenset({float8_e4m3fn, float8_e5m2})  # which are stored, moved and cast, but have no arithmetic
HALVES = frozenset({float16, bfloat16})
FLOATS = HALVES | {float32, float64}
COMPLEX = frozenset({complex64, complex128})
INEXACT = FLOATS | COMPLEX
SIGNED_INTEGERS = frozenset({int8, int16, int32, int64})
INTEGERS = SIGNED_INTEGERS | {uint8, uint16, uint32, uint64}
INDICES = frozenset({int32, int64})
REALS = INTEGERS | FLOATS
SIGNED = SIGNED_INTEGERS | INEXACT
NUMBERS = REALS | COMPLEX
QUANTIZED_DTYPES = frozenset({qint8, qint16, qint32, quint8, quint16})
BOOLS = frozenset({bool_})
VALUES = NUMBERS | QUARTERS | {bool_, string}
ANY = VALUES | {resource, variant}
DIFFERENTIABLE = INEXACT | {resource, variant}
_NOT_IN_NUMPY = QUARTERS | {bfloat16}


class _FromNumpy(dict[np.dtype[Any], DType]):
    """Gains each type of ml_dtypes when it is first met, by when that has been imported."""

    def __missing__(self, numpy: np.dtype[Any]) -> DType:
        if (dtype := _BY_NAME.get(numpy.name)) not in _NOT_IN_NUMPY:
            raise KeyError(numpy)
        return self.setdefault(numpy, dtype)


FROM_NUMPY = _FromNumpy({dtype.numpy: dtype for dtype in VALUES - _NOT_IN_NUMPY})
_FROM_PYTHON: dict[type, DType] = {float: float32, int: int64, builtins.bool: bool_, complex: complex128}


def as_dtype(type_value: Any) -> DType:
    """The `DType` for a name, an enum number, or a Python or NumPy type."""
    found: DType | None = None
    if type(type_value) is DType:
        return type_value
    if isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, int):
        found = _BY_ENUM.get(type_value)
    elif isinstance(type_value, type) and type_value in _FROM_PYTHON:
        found = _FROM_PYTHON[type_value]
    elif isinstance(type_value, np.dtype) or type_value in (str, bytes, object) or _is_numpy_scalar(type_value):
        numpy = np.dtype(type_value)
        with contextlib.suppress(KeyError):
            found = string if numpy.kind in "SUT" else FROM_NUMPY[numpy.newbyteorder("=")]
    if found is None:
        raise TypeError(f"Cannot convert {type_value!r} to a TensorFlow DType")
    return found


def _is_numpy_scalar(value: Any) -> builtins.bool:
    return isinstance(value, type) and issubclass(value, np.generic)
