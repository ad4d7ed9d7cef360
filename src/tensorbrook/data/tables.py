"""Whole pipelines from files to batches of named features: `make_csv_dataset` and its kin."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook.core import dtypes, errors
from tensorbrook.core.context import init_scope
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import DType
from tensorbrook.core.spec import TensorSpec
from tensorbrook.data.dataset import Dataset
from tensorbrook.data.plan import AUTOTUNE
from tensorbrook.data.readers import CsvDataset, TFRecordDataset
from tensorbrook.lib.io import csv_fields, csv_files
from tensorbrook.lib.io.files import matching_files
from tensorbrook.lib.io.lines import bad_line
from tensorbrook.lib.io.parsing import parse_example
from tensorbrook.lib.io.records import TFRecordOptions
from tensorbrook.lib.io.streams import Window
from tensorbrook.ops.strings.elements import encoded, shown
from tensorbrook.ops.strings.numerals import NotANumberError, parse_numbers

Row = tuple[int, list[bytes]]  # with the number of its line

_SNIFFED = 1 << 14  # bytes at a time


def _paths(pattern: Any) -> list[str]:
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    with init_scope():
        paths = [os.fsdecode(path) for each in patterns for path in np.asarray(matching_files(each))]
    if not paths:
        raise ValueError(f"No files match `file_pattern` {pattern}")
    return paths


def _names_of(paths: list[str], shuffle: bool, seed: Any) -> Dataset:
    names = Dataset.from_tensor_slices(list(map(os.fsencode, paths)))
    return names.shuffle(len(paths), seed) if shuffle else names


def _batches(rows: Dataset, size: Any, epochs: Any, shuffling: tuple[Any, Any] | None, drops: bool = False) -> Dataset:
    rows = rows.shuffle(*shuffling) if shuffling else rows
    return (rows if epochs == 1 else rows.repeat(epochs)).batch(size, drop_remainder=drops or epochs is None)


class _FilledRows(CsvDataset):
    """A spreadsheet saves a blank row as bare delimiters. Read as defaults, it would be an example that nobody gave."""

    _keeps_empty_rows = False


class _Sample:
    """The first rows of some CSV files, from which to learn their columns."""

    def __init__(self, paths: list[str], compression: Any, delimiter: str, has_quoting: bool, is_lenient: bool) -> None:
        if len(encoded(delimiter)) != 1:
            raise ValueError(f"`field_delim` must be one character, got {delimiter!r}")
        self._paths, self._compression = paths, TFRecordOptions.get_compression_type_string(compression)
        self._delimiter, self._has_quoting, self._is_lenient = encoded(delimiter), has_quoting, is_lenient

    def _rows(self, path: str) -> Iterator[Row]:
        window = Window(path, self._compression, 0, _SNIFFED)
        for block in csv_files.read_blocks(window, csv_files.Progress(), self._delimiter, self._has_quoting):
            if block.problems and not self._is_lenient:
                raise bad_line(path, *min(block.problems.items()))
            block = block.select(~block.are_empty())
            fields = iter(block.rows.fields)
            for line, width in zip(block.lines.tolist(), block.rows.widths.tolist(), strict=True):
                yield line, list(itertools.islice(fields, width))

    def names(self, encoding: str) -> list[str]:
        """The header, which the files must share."""
        headers = [self._header(path, encoding) for path in self._paths]
        for path, header in zip(self._paths, headers, strict=True):
            if header != headers[0]:
                raise ValueError(f"{path} has the columns {header}, but {self._paths[0]} has {headers[0]}")
        return headers[0]

    def _header(self, path: str, encoding: str) -> list[str]:
        if not (rows := list(itertools.islice(self._rows(path), 2))):
            raise ValueError(f"{path} is empty, so it has no header")
        line, header = rows[0]
        if len(header) == 1 and (advice := csv_fields.other_delimiter(header, self._delimiter)):
            raise bad_line(path, line, f"the header {shown(header[0])} is one column{advice}")
        csv_files.check_header(path, line, header, len(header if header[1:] else rows[-1][1]), self._delimiter)
        try:
            return [name.decode(encoding) for name in header]
        except UnicodeDecodeError:
            raise bad_line(path, line, f"the header is not in {encoding}. Pass the file's `encoding`") from None

    def types(
        self, names: list[str], numbers: Sequence[int], has_header: bool, count: int | None, na: str
    ) -> list[DType]:
        """The narrowest dtype that holds each column's values, in the first `count` rows or in all."""
        rows = ((path, *row) for path in self._paths for row in itertools.islice(self._rows(path), has_header, None))
        types: list[DType | None] = [None] * len(numbers)
        commas: dict[int, errors.OpError | None] = {}  # None for a column that has text in it
        missing, rows = (b"", encoded(na)), itertools.islice(rows, count)  # type: ignore[assignment]
        while group := list(itertools.islice(rows, _SNIFFED)):
            group = [row for row in group if self._fits(*row, len(names))]
            for at, number in enumerate(numbers):
                if given := [row for row in group if row[2][number] not in missing]:
                    types[at] = _narrowest([fields[number] for _, _, fields in given], types[at])
                    if types[at] is dtypes.string and commas.get(at, True):
                        error = _decimal_comma(given, number, names[number])
                        commas[at] = error and commas.get(at, error)
        for error in filter(None, commas.values()):
            raise error
        return [dtype or dtypes.string for dtype in types]

    def _fits(self, path: str, line: int, fields: list[bytes], width: int) -> bool:
        if len(fields) != width and not self._is_lenient:
            title = " Or is there a title above the header?" * (len(fields) > width)
            raise bad_line(path, line, csv_fields.wrong_width(fields, width, self._delimiter) + title)
        return len(fields) == width


def _narrowest(fields: list[bytes], least: DType | None) -> DType:
    order = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string]
    for dtype in order[order.index(least or dtypes.int32) : -1]:
        with contextlib.suppress(NotANumberError), np.errstate(over="ignore"):
            numbers = parse_numbers(fields, dtype)
            if (
                dtype is not dtypes.float32
                or (np.isinf(numbers) == np.isinf(parse_numbers(fields, dtypes.float64))).all()
            ):
                return dtype
    return dtypes.string


def _decimal_comma(rows: list[Any], number: int, name: str) -> errors.OpError | None:
    """The error for a column that would be of numbers, but for its commas."""
    others = [row[2][number] for row in rows if not csv_fields.COMMA_IN_NUMBER.fullmatch(row[2][number])]
    if len(others) == len(rows) or _narrowest(others, None) is dtypes.string:
        return None
    path, line, fields = next(row for row in rows if b"," in row[2][number])
    advice = "Save it with decimal points and no separators of thousands, or read it as text with `column_defaults`"
    return bad_line(path, line, f"{shown(fields[number])} in the column {name!r} may have a decimal comma. {advice}")


def _column_numbers(columns: Sequence[Any], names: list[str]) -> list[int]:
    for column in columns:
        if column not in (names if isinstance(column, str) else range(len(names))):
            raise ValueError(f"`select_columns` has {column!r}, but the {len(names)} columns are {names}")
    numbers = sorted(names.index(column) if isinstance(column, str) else int(column) for column in columns)
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"`select_columns` names a column twice: {list(columns)}")
    return numbers


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: Any = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of rows, each a dict of columns by name, or with `label_name` a pair of that and the labels.

    The names come from the header, and the dtypes from the first `num_rows_for_inference` rows, unless they are given.
    `encoding` is that of the header: other text stays as the file's bytes.
    """
    paths = _paths(file_pattern)
    sample = _Sample(paths, compression_type, field_delim, use_quote_delim, ignore_errors)
    if column_names is None and not header:
        raise ValueError("A file with no header needs `column_names`")
    names = sample.names(encoding) if column_names is None else list(column_names)
    numbers = list(range(len(names))) if select_columns is None else _column_numbers(select_columns, names)
    chosen = [names[number] for number in numbers]
    if repeated := [name for name, count in collections.Counter(chosen).items() if count > 1]:
        raise ValueError(f"{paths[0]} has several columns called {repeated[0]!r}. Pass `column_names`.")
    if label_name is not None and label_name not in chosen:
        raise ValueError(f"`label_name` must be one of the columns {chosen}, got {label_name!r}")
    if column_defaults is None:
        types = sample.types(names, numbers, header, num_rows_for_inference, na_value)
        column_defaults = [convert([b"" if dtype is dtypes.string else 0], dtype) for dtype in types]
    if len(column_defaults) != len(chosen):
        raise ValueError(f"There are {len(column_defaults)} `column_defaults` for the columns {chosen}")

    def rows_of(files: Any) -> Dataset:
        layout = header, field_delim, use_quote_delim, na_value, None if select_columns is None else numbers
        rows = _FilledRows(files, column_defaults, compression_type, None, *layout)
        return rows.ignore_errors() if ignore_errors else rows

    def named(*columns: Any) -> Any:
        features = collections.OrderedDict(zip(chosen, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    files, parallel = _names_of(paths, shuffle, shuffle_seed), num_parallel_reads
    rows = rows_of(files) if parallel in (None, 1) else files.interleave(rows_of, parallel, 1, parallel)
    batches = _batches(rows, batch_size, num_epochs, (shuffle_buffer_size, shuffle_seed) if shuffle else None)
    return batches.map(named).prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: parse each batch of serialised examples."""
    if features is None:
        raise ValueError("`features` must not be None")

    def parsed(dataset: Dataset) -> Dataset:
        if not TensorSpec([None], dtypes.string).is_compatible_with(dataset.element_spec):
            raise TypeError(f"The dataset must be of vectors of strings, got {dataset.element_spec}")
        return dataset.map(lambda records: parse_example(records, features), num_parallel_calls, deterministic)

    return parsed


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed examples from files, each a dict, or with `label_key` a pair of that and the labels."""
    if label_key and label_key not in features:
        raise ValueError(f"`label_key` must be one of the features {list(features)}, got {label_key!r}")
    read, threads = reader or TFRecordDataset, reader_num_threads or 1
    files = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    records = files.interleave(lambda name: read(name, *reader_args or ()), threads, 1, threads)
    if isinstance(records.element_spec, tuple):  # of keys and values
        records = records.map(lambda key, value: value)
    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    batches = _batches(records, batch_size, num_epochs, shuffling, drop_final_batch)
    parsed = parse_example_dataset(features, parser_num_threads or 2)(batches)
    parsed = parsed.map(lambda found: (found, found.pop(label_key))) if label_key else parsed
    return parsed.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)
