"""Numbers as text, and text as numbers."""

from __future__ import annotations

import contextlib
import decimal
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.strings.elements import collected, listed, per_element, require_one_of, shown

PARSED = frozenset({dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64})

_HEXADECIMAL = re.compile(rb"\s*[-+]?0x", re.IGNORECASE)
_NAN_WITH_PAYLOAD = re.compile(rb"\s*[-+]?nan\(\w*\)\s*", re.IGNORECASE)


class NotANumberError(OperandError):
    """The string at `position` is not a number of the wanted dtype."""

    def __init__(self, position: int, string: bytes, dtype: DType) -> None:
        super().__init__(f"cannot read {shown(string)} as a number of dtype {dtype.name}")
        self.position = position


def _check_notation(*, scientific: bool, shortest: bool, fill: str, **attrs: Any) -> None:
    require_one_of(("", " ", "+", "-", "0", "#"), fill, "fill")
    if scientific and shortest:
        raise OperandError("scientific and shortest cannot both be set")


@per_element("AsString", accepts=dtypes.VALUES, check=_check_notation)
def as_string(
    input: Array,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Array:
    """Each element as C's `printf` writes it, with `fill` as the flag."""
    kind = input.dtype.kind
    if kind in "biu" and (precision > -1 or scientific or shortest):
        raise OperandError(f"precision, scientific and shortest are for floats, got {input.dtype}")
    if kind == "b":
        return np.array([b"false", b"true"], object)[input.astype(np.intp), ...]
    field = f"{width}" if width > 0 else ""
    if kind in "iuO":
        fill = "" if kind == "u" and fill in "+ " else fill
        template = f"%{fill}{field}{'s' if kind == 'O' else 'd'}"
        return collected(map(template.encode().__mod__, listed(input)), input.shape)
    notation = (f".{precision}" if precision > -1 else "") + ("g" if shortest else "e" if scientific else "f")

    def written(x: NDArray) -> Iterable[bytes]:
        texts = list(map(f"%{fill}{field}{notation}".encode().__mod__, listed(x)))
        for at in np.flatnonzero(~np.isfinite(x)) if fill == "0" else ():  # C pads words with spaces, not zeros
            texts[at] = f"%{field}f".encode() % x.flat[at]
        return texts

    if kind == "c":
        return collected(
            map(b"(%b,%b)".__mod__, zip(written(input.real), written(input.imag), strict=True)), input.shape
        )
    return collected(written(input), input.shape)


def _one_number(string: bytes, dtype: DType) -> int | float:
    if b"_" in string:
        raise ValueError("only Python groups digits with underscores")
    if dtype.is_integer:
        return int(string)
    if _HEXADECIMAL.match(string):
        return float.fromhex(string.decode())
    return np.nan if _NAN_WITH_PAYLOAD.fullmatch(string) else float(string)


def _narrowed(wide: NDArray, strings: Sequence[bytes]) -> NDArray:
    """As float32. A decimal that was rounded to just halfway between two of those is first moved to its own side."""
    for at in np.flatnonzero(wide.view(np.uint64) & (1 << 29) - 1 == 1 << 28).tolist():
        if not _HEXADECIMAL.match(strings[at]):
            side = decimal.Decimal(strings[at].decode()).compare(decimal.Decimal(wide[at]))
            wide[at] = np.nextafter(wide[at], float(side) * np.inf) if side else wide[at]
    return wide.astype(np.float32)


def parse_numbers(strings: Sequence[bytes], dtype: DType) -> NDArray:
    """The number that each string spells, with white space around it or not."""
    wide, numbers = dtype.numpy if dtype.is_integer else np.dtype(np.float64), None
    if b"_" not in b"".join(strings):
        with contextlib.suppress(ValueError, OverflowError):
            numbers = np.fromiter(map(int if dtype.is_integer else float, strings), wide, len(strings))
    if numbers is None:
        numbers = np.empty(len(strings), wide)
        for position, string in enumerate(strings):
            try:
                numbers[position] = _one_number(string, dtype)
            except (ValueError, OverflowError):
                raise NotANumberError(position, string, dtype) from None
    return _narrowed(numbers, strings) if dtype is dtypes.float32 else numbers


def _check_out_type(out_type: DType) -> None:
    if out_type not in PARSED:
        raise DTypeError(f"out_type must be a float or an integer of 32 or 64 bits, got {out_type.name}")


@per_element("StringToNumber", None, check=_check_out_type)
def string_to_number(string_tensor: Array, *, out_type: DType = dtypes.float32) -> Array:
    """The number that each string spells."""
    return parse_numbers(listed(string_tensor), out_type).reshape(string_tensor.shape)
