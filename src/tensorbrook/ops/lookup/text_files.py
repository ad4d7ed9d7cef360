"""Filling a table from a text file with an entry on each line."""

from __future__ import annotations

import codecs
import itertools
import os

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.dtypes import DType
from tensorbrook.core.errors import DTypeError, OperandError, OutOfRangeError
from tensorbrook.core.op import Array, Effect, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.files import read_file
from tensorbrook.ops.lookup.access import Handle, entry_types
from tensorbrook.ops.lookup.tables import StaticTable
from tensorbrook.ops.strings.elements import STRING, collected, encoded, shown
from tensorbrook.ops.strings.numerals import PARSED, NotANumberError, parse_numbers

WHOLE_LINE, LINE_NUMBER = -2, -1


def _lines(data: bytes) -> dict[int, bytes]:
    """Each line, by its number. Any bytes may be a token, white space too, so nothing is trimmed from them."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in data:
        raise OperandError("it is encoded as UTF-16. Save it as UTF-8.")
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
    data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    return dict(enumerate(data.split(b"\n"), 1)) if data else {}


def _entries(lines: dict[int, bytes], indices: tuple[int, int], delimiter: bytes, wanted: int) -> dict[int, bytes]:
    """The first lines that hold an entry or, for -1, all. A blank one is passed over unless it would shift the ids."""
    if min(indices) >= 0:
        lines = {number: line for number, line in lines.items() if line.strip() or delimiter in line}
    if len(lines) < wanted:
        raise OperandError(f"vocab_size is {wanted}, but it has only {len(lines)} entries")
    lines = lines if wanted < 0 else dict(itertools.islice(lines.items(), wanted))
    if not all(lines.values()):
        number = next(number for number, line in lines.items() if not line)
        raise OperandError(f"line {number} is empty. Remove it, or put a token there to keep the later lines' numbers.")
    return lines


def _column(lines: dict[int, bytes], index: int, dtype: DType, delimiter: bytes, offset: int) -> NDArray:
    if index == LINE_NUMBER:
        return np.arange(offset, offset + len(lines), dtype=np.int64)
    try:
        fields = [line if index == WHOLE_LINE else line.split(delimiter, index + 1)[index] for line in lines.values()]
    except IndexError:
        number, line = next(item for item in lines.items() if item[1].count(delimiter) < index)
        message = f"line {number} has no column {index} with the delimiter {shown(delimiter)}: {shown(line)}"
        raise OperandError(message) from None
    if dtype is dtypes.string:
        return collected(fields, (len(fields),))
    try:
        numbers = parse_numbers(fields, dtype)
    except NotANumberError as error:
        raise OperandError(f"on line {list(lines)[error.position]}, {error}") from None
    return numbers + offset if dtype is dtypes.int32 else numbers  # TensorFlow shifts no other column.


@op("InitializeTableFromTextFileV2", STRING, effect=Effect.WRITES)
def initialize_table_from_text_file(
    table_handle: Handle,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> None:
    """Fill a static table, unless it is filled already. An index is a column, -2 for the line or -1 for its number."""
    if not isinstance(table_handle, StaticTable):
        raise OperandError("only a static table can be filled from a file")
    if table_handle.source is not None:
        return
    data, name = read_file.kernel(filename).item(), os.fsdecode(filename.item())
    try:
        lines = _entries(_lines(data), (key_index, value_index), encoded(delimiter), vocab_size)
        keys = _column(lines, key_index, table_handle.key.dtype, encoded(delimiter), offset)
        values = _column(lines, value_index, table_handle.value.dtype, encoded(delimiter), offset)
    except OperandError as error:
        raise OperandError(f"{name}: {error}") from None
    if not lines:
        raise OutOfRangeError(None, None, f"{name} is empty, so there is nothing to put in the table")
    table_handle.replace(keys, values)


@initialize_table_from_text_file.shape_rule
def initialize_table_from_text_file_shape(
    table_handle: TensorType,
    filename: TensorType,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
) -> None:
    shapes.with_rank(filename.dims, 0, "filename")
    if len(encoded(delimiter)) != 1:
        raise OperandError(f"delimiter must be one byte, got {delimiter!r}")
    for index, entry in zip((key_index, value_index), entry_types(table_handle), strict=True):
        if index < WHOLE_LINE:
            raise OperandError(f"an index must be a column, WHOLE_LINE or LINE_NUMBER; got {index}")
        if entry.dtype not in ({dtypes.int64} if index == LINE_NUMBER else PARSED | STRING):
            raise DTypeError(f"{'line numbers' if index == LINE_NUMBER else 'text'} cannot be {entry.dtype.name}")
