"""From rows of CSV to typed columns, and `tf.io.decode_csv`.

The `csv` module reads text, so bytes go through it as Latin-1, which leaves them as they are in any encoding.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import DTypeError, OperandError
from tensorbrook.core.op import AnyArray, Array, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.core.tensor import NDArray, Tensor
from tensorbrook.ops.batching import Lanes
from tensorbrook.ops.strings.elements import STRING, collected, encoded, lengths_of, listed, shown
from tensorbrook.ops.strings.numerals import NotANumberError, parse_numbers

LONGEST_FIELD = 1 << 26
BYTES = "latin-1"
FIELD_TYPES = frozenset({dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string})
COMMA_IN_NUMBER = re.compile(rb"\s*[-+]?[\d.]+(,[\d.]+)+([eE][-+]?\d+)?\s*")

_DELIMITERS = (b";", b"\t", b"|", b",")

Problems = dict[int, str]  # by row


class Rows(NamedTuple):
    """The fields of some rows, end to end, and how many each row has."""

    fields: list[bytes]
    widths: NDArray

    @classmethod
    def plain(cls, lines: Sequence[bytes], delimiter: bytes) -> Rows:
        """From lines in which quotes, if any, mean nothing."""
        counts = collected(map(bytes.count, lines, itertools.repeat(delimiter)), (len(lines),), np.int64)
        return cls(delimiter.join(lines).split(delimiter) if lines else [], counts + 1)

    @classmethod
    def parsed(cls, rows: Sequence[list[str]]) -> Rows:
        """From what a `csv` reader gave."""
        rows = [row or [""] for row in rows] if [] in rows else rows
        fields = itertools.chain.from_iterable(rows)
        return cls(list(map(str.encode, fields, itertools.repeat(BYTES))), lengths_of(rows))

    def select(self, is_kept: NDArray) -> Rows:
        """Some of the rows."""
        return Rows(list(itertools.compress(self.fields, is_kept.repeat(self.widths).tolist())), self.widths[is_kept])

    def columns(self, numbers: Iterable[int]) -> list[list[bytes]]:
        """Some of the columns, which every row must have."""
        if len(self.widths) and (self.widths == (width := int(self.widths[0]))).all():
            return [self.fields[number::width] for number in numbers]
        fields, starts = collected(self.fields, (len(self.fields),)), self.widths.cumsum() - self.widths
        return [fields[starts + number].tolist() for number in numbers]


def reader(lines: Iterable[bytes], delimiter: bytes) -> Any:
    """A `csv` reader that refuses text after a closing quote, and a quote that is never closed."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))  # one limit serves the whole process
    return csv.reader(map(bytes.decode, lines, itertools.repeat(BYTES)), delimiter=delimiter.decode(BYTES), strict=True)


def other_delimiter(row: Sequence[bytes], delimiter: bytes) -> str:
    """Advice, if a row with the wrong number of fields holds something else that often separates them."""
    counts = {other: sum(field.count(other) for field in row) for other in _DELIMITERS if other != delimiter}
    likeliest = max(counts, key=counts.__getitem__)
    advice = f". If the fields are separated by {likeliest.decode()!r}, pass that as `field_delim`"
    return advice if counts[likeliest] and 2 * counts[likeliest] + 1 >= len(row) else ""


def wrong_width(row: Sequence[bytes], wanted: int, delimiter: bytes) -> str:
    """What to say of a row with the wrong number of fields."""
    advice = other_delimiter(row, delimiter)
    if not advice and len(row) > wanted and delimiter == b",":
        advice = ". Is there a decimal comma, or a comma in text that is not quoted?"
    return f"Expect {wanted} fields but have {len(row)} in {shown(delimiter.join(row))}{advice}"


def converted(fields: list[bytes], number: int, default: NDArray, na_value: bytes, problems: Problems) -> NDArray:
    """A column as the dtype of its default, which is empty if it is required. Faults are added to `problems`."""
    dtype = dtypes.FROM_NUMPY[default.dtype]
    if all(fields) and not (na_value and na_value in fields):
        return _parsed(fields, range(len(fields)), number, dtype, problems)
    is_given = collected(map({b"", na_value}.__contains__, fields), (len(fields),), bool) ^ True
    column = np.empty(len(fields), default.dtype)
    given = list(itertools.compress(fields, is_given.tolist()))
    column[is_given] = _parsed(given, np.flatnonzero(is_given), number, dtype, problems)
    if default.size:
        column[~is_given] = default
    else:
        for row in np.flatnonzero(~is_given).tolist():
            problems.setdefault(row, f"Field {number} is required but missing")
    return column


def _parsed(fields: list[bytes], rows: Any, number: int, dtype: dtypes.DType, problems: Problems) -> NDArray:
    if dtype is dtypes.string:
        return collected(fields, (len(fields),))
    try:
        return parse_numbers(fields, dtype)
    except NotANumberError:
        column = np.zeros(len(fields), dtype.numpy)
    for at, field in enumerate(fields):
        try:
            column[at] = parse_numbers([field], dtype)[0]
        except NotANumberError:
            problems.setdefault(
                int(rows[at]), f"Field {number} is not a valid {dtype.name}: {shown(field)}{_why(field)}"
            )
    return column


def _why(field: bytes) -> str:
    if COMMA_IN_NUMBER.fullmatch(field):
        return ". A number must have a decimal point, not a decimal comma, and no separator of thousands"
    is_word = not re.search(rb"^\W*\d", field)
    return ". Is this a header, or a missing value that `na_value` should name?" if is_word else ""


def _split(records: list[bytes], delimiter: bytes, has_quoting: bool) -> Rows:
    whole = b"".join(records)
    if codecs.BOM_UTF8 in whole:
        records = [record.removeprefix(codecs.BOM_UTF8) for record in records]
    if b"\r" in whole or b"\n" in whole:
        records = list(map(bytes.rstrip, records, itertools.repeat(b"\r\n")))
    if not has_quoting or b'"' not in whole:
        return Rows.plain(records, delimiter)
    source = reader(records, delimiter)
    rows: list[list[str]] = []
    try:
        for row in source:
            if source.line_num > len(rows) + 1:
                raise csv.Error("a quote is not closed")
            rows.append(row)
    except csv.Error as error:
        advice = "To read a file that has line breaks inside quotes, use CsvDataset."
        problem = f"record {len(rows)}, {shown(records[len(rows)])}, is wrongly quoted: {error}. {advice}"
        raise OperandError(problem) from None
    return Rows.parsed(rows)


@op("DecodeCSV", STRING)
def decode_op(
    records: Array,
    record_defaults: list[AnyArray],
    *,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: tuple[int, ...] = (),
) -> list[Array]:
    """A tensor for each column, of the shape of `records`."""
    delimiter, numbers = encoded(field_delim), select_cols or range(len(record_defaults))
    rows, wanted = _split(listed(records), delimiter, use_quote_delim), numbers[-1] + 1
    is_wrong = rows.widths < wanted if select_cols else rows.widths != wanted
    if is_wrong.any():
        at = int(is_wrong.argmax())
        row = rows.select(np.arange(len(is_wrong)) == at).fields
        raise OperandError(f"record {at}: {wrong_width(row, wanted, delimiter)}")
    if wanted == 1 and b"" in listed(records):
        raise OperandError(f"record {listed(records).index(b'')}: Expect 1 fields but have 0")
    problems: Problems = {}
    columns = [
        converted(fields, number, default, encoded(na_value), problems)
        for fields, number, default in zip(rows.columns(numbers), numbers, record_defaults, strict=True)
    ]
    if problems:
        raise OperandError(f"record {min(problems)}: {problems[min(problems)]}")
    return [column.reshape(records.shape) for column in columns]


def check_columns(defaults: Sequence[TensorType], field_delim: str) -> None:
    """Refuse what neither the op nor the dataset can use."""
    if len(encoded(field_delim)) != 1 or field_delim in '"\r\n':
        raise OperandError(f"field_delim must be one character, and no quote or line break; got {field_delim!r}")
    if not defaults:
        raise OperandError("there must be at least one record default")
    for default in defaults:
        if default.dtype not in FIELD_TYPES:
            raise DTypeError(f"a column must be float32, float64, int32, int64 or string; got {default.dtype.name}")
        if (default.rank or 0) > 1 or (shapes.size_of(default.dims) or 0) > 1:
            raise OperandError(f"a record default has at most one value, got shape {shapes.show(default.dims)}")


@decode_op.shape_rule
def decode_shape(
    records: TensorType, record_defaults: list[TensorType], *, field_delim: str, select_cols: Any, **attrs: Any
) -> list[TensorType]:
    check_columns(record_defaults, field_delim)
    if select_cols and (problem := selection_problem(select_cols, len(record_defaults))):
        raise OperandError(problem)
    return [TensorType(default.dtype, records.dims) for default in record_defaults]


decode_op.no_gradient()


@decode_op.batching
def batch_decode(records: Lanes, record_defaults: list[Lanes], **attrs: Any) -> Any:
    if any(default.mapped for default in record_defaults):
        return NotImplemented
    return list(decode_op.results(records.stacked(), [default.tensor for default in record_defaults], **attrs))


def selection_problem(select_cols: Sequence[int], count: int) -> str | None:
    """What is wrong with choosing these columns for so many defaults, if anything."""
    if len(select_cols) != count:
        return f"`select_cols` has {len(select_cols)} columns, but there are {count} record defaults"
    if any(a >= b for a, b in itertools.pairwise([-1, *select_cols])):
        return f"`select_cols` must be strictly increasing and not negative, got {list(select_cols)}"
    return None


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """A tensor for each column of the rows in `records`. A column whose default is an empty tensor is required."""
    chosen = () if select_cols is None else tuple(map(operator.index, select_cols))
    if select_cols is not None and (problem := selection_problem(chosen, len(record_defaults))):
        raise ValueError(problem)
    attrs = {"field_delim": field_delim, "use_quote_delim": bool(use_quote_delim), "na_value": na_value}
    defaults = list(map(convert, record_defaults))
    return list(decode_op.results(convert(records, dtypes.string), defaults, select_cols=chosen, name=name, **attrs))
