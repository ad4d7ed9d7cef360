"""Ops that show tensors as text."""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.errors import OperandError
from tensorbrook.core.op import AnyArray, Array, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray

FILE = "file://"
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(char): f"\\{letter}" for char, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)
}


@op("StringFormat")
def string_format(
    inputs: list[AnyArray], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Array:
    """`template` with a tensor for each `placeholder`. An axis shows `summarize` items at each end, or all for -1."""
    shown = [_shown(x, summarize, 1) if isinstance(x, np.ndarray) else f"<{x.type}>" for x in inputs]
    pairs = itertools.zip_longest(template.split(placeholder), shown, fillvalue="")
    return np.array("".join(map("".join, pairs)).encode(errors="surrogateescape"), object)


@string_format.shape_rule
def string_format_shape(inputs: list[TensorType], *, template: str, placeholder: str, summarize: int) -> TensorType:
    if template.count(placeholder) != len(inputs):
        raise OperandError(f"the template has {template.count(placeholder)} placeholders, for {len(inputs)} tensors")
    return TensorType(dtypes.string, ())


def _shown(x: NDArray, ends: int, depth: int) -> str:
    if x.ndim == 0:
        return _element(x[()])
    is_cut = 0 <= 2 * ends < len(x)
    positions = [*range(ends), None, *range(len(x) - ends, len(x))] if is_cut else range(len(x))
    gap = "\n" * (x.ndim - 1) + " " * (depth if x.ndim > 1 else 1)
    return f"[{gap.join('...' if at is None else _shown(x[at, ...], ends, depth + 1) for at in positions)}]"


def _element(value: Any) -> str:
    """As in TensorFlow, a float gets its short form if that reads back as the same number."""
    if isinstance(value, bytes):
        return f'"{value.decode(errors="surrogateescape").translate(_ESCAPES)}"'
    if value.dtype.kind in "biu":
        return str(int(value))
    if value.dtype.kind == "c":
        return f"({_element(value.real)},{_element(value.imag)})"
    wide, few, many = (np.float64, 15, 17) if value.dtype == np.float64 else (np.float32, 6, 9)
    short = f"{float(value):.{few}g}"
    return short if wide(short) == wide(value) else f"{float(value):.{many}g}"


@op("PrintV2", frozenset({dtypes.string}), effect=Effect.EXTERNAL)
def print_(input: Array, *, output_stream: str = "stderr", end: str = "\n") -> None:
    """Write a string to "stdout" or "stderr", or add it to the file at "file://PATH"."""
    text = input.item().decode(errors="backslashreplace") + end
    if output_stream.startswith(FILE):
        path = output_stream.removeprefix(FILE)
        with open(path, "a", encoding="utf-8") as file:  # noqa: PTH123 (pathlib is slow to import)
            file.write(text)
    else:
        print(text, end="", file=sys.stdout if output_stream == "stdout" else sys.stderr, flush=True)


@print_.shape_rule
def print_shape(input: TensorType, *, output_stream: str, end: str) -> None:
    shapes.with_rank(input.dims, 0, "`input`")
