"""CSV files as people save them."""

import csv
import io
import random

import pytest

import tensorbrook as tf

CsvDataset, make_csv_dataset = tf.data.experimental.CsvDataset, tf.data.experimental.make_csv_dataset
CLEAN = 'name,age,fare\n"Zoë, ""Z""",31,7.25\nKim,4,80\n'
ROWS = [('Zoë, "Z"'.encode(), 31, 7.25), (b"Kim", 4, 80)]


def by_columns(path):
    return list(CsvDataset(path, [tf.string, tf.int32, tf.float32], header=True).as_numpy_iterator())


def by_inference(path):
    (batch,) = make_csv_dataset(path, 10, shuffle=False, num_epochs=1).as_numpy_iterator()
    assert list(batch) == ["name", "age", "fare"]
    return list(zip(*batch.values(), strict=True))


@pytest.fixture
def saved(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize("read", [by_columns, by_inference])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("name", '"name"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.rstrip(),
        CLEAN.replace("4,80", '"4", 80 '),
    ],
)
def test_ordinary_files_read_like_a_clean_one(saved, read, text):
    assert read(saved(text)) == ROWS


@pytest.mark.parametrize("read", [by_columns, by_inference])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;age;fare\nKim;4;8,5\n", "line 1: .*separated by ';'"),
        ("name\tage\tfare\nKim\t4\t8\n", r"line 1: .*separated by '\\t'"),
        ("Passengers\n\n" + CLEAN, "line 1: .*title"),
        ("Passengers,,\n" + CLEAN, "line 1: .*title"),
        (CLEAN.replace("7.25", '"7,25"'), "line 2: .*decimal comma"),
        (CLEAN + "Al,3,7,25\n", "line 4: .*decimal comma"),
        (CLEAN + '"Al,3,7\nBo,1,2\n', "line 4: .*never closed"),
        (CLEAN.encode("utf-16"), "line 1: .*UTF-16"),
    ],
)
def test_ambiguous_files_name_the_line_and_the_cause(saved, read, text, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"table.csv, {message}"):
        read(saved(text))


def test_bad_rows_take_only_their_own_places(saved):
    dataset = CsvDataset(saved('1,"a\nb"\nx,c\n2\n3,"d"e\n,f\n4,g\n'), [tf.int32, ""])
    iterator = dataset.as_numpy_iterator()
    assert next(iterator) == (1, b"a\nb")
    for problem in ("3: Field 0 is not a valid int32", "4: Expect 2 fields", "5: .* quoted", "6: Field 0 is required"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"line {problem}"):
            next(iterator)
    assert list(iterator) == [(4, b"g")]


def test_a_row_of_delimiters_is_defaults_if_it_can_be(saved, caplog):
    assert list(CsvDataset(saved("1,2\n,\n"), [tf.int32, 0]).as_numpy_iterator()) == [(1, 2)]
    assert list(CsvDataset(saved("1,2\n,\n"), [5, 6]).as_numpy_iterator()) == [(1, 2), (5, 6)]
    assert "line 2" in caplog.text
    assert by_inference(saved(CLEAN + ",,\n")) == ROWS


def test_choosing_columns(saved):
    path = saved("1,NA,3\n")
    assert list(CsvDataset(path, [0, 9], na_value="NA", select_cols=[0, 1]).as_numpy_iterator()) == [(1, 9)]
    assert list(CsvDataset(path, [0, 0], exclude_cols=[1]).as_numpy_iterator()) == [(1, 3)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="increasing"):
        CsvDataset(path, [0, 0], select_cols=[1, 0])


def test_inferred_dtypes(saved):
    path = saved('a,b,c,d,e,f\n1,1,1,1,,"1,2"\n2,3000000000,.5,1e50,,x\n')
    features, label = make_csv_dataset(path, 2, label_name="a").element_spec
    assert (label.dtype, label.shape) == (tf.int32, [2])
    assert [spec.dtype for spec in features.values()] == [tf.int64, tf.float32, tf.float64, tf.string, tf.string]


def test_whatever_the_csv_module_writes_is_read_back_across_blocks(saved):
    rng = random.Random(0)
    for ending in ("\n", "\r\n"):
        rows = [
            ["".join(rng.choices('aé,"\n ', k=rng.choice([0, 2, 9, 5000]))) for _ in "ab"] + ["z"] for _ in range(60)
        ]
        csv.writer(text := io.StringIO(), lineterminator=ending).writerows(rows)
        expected = [tuple(map(str.encode, row)) for row in rows]
        assert list(CsvDataset(saved(text.getvalue()), [""] * 3, buffer_size=1).as_numpy_iterator()) == expected
        lines = []
        for row in rows:
            csv.writer(text := io.StringIO()).writerow(row)
            lines.append(text.getvalue())
        assert list(zip(*(x.numpy() for x in tf.io.decode_csv(lines, [""] * 3)), strict=True)) == expected


def test_random_bytes_raise_only_clear_errors(saved):
    rng = random.Random(1)
    for _ in range(100):
        text = bytes(rng.choices(b'12,,,"\n\r.e \0\xff;', k=rng.randrange(30)))
        for read in (
            lambda: list(CsvDataset(saved(text), [0.0, ""], header=len(text) % 2 == 0)),  # noqa: B023
            lambda: tf.io.decode_csv(text, [0.0, ""]),  # noqa: B023
        ):
            try:
                read()
            except tf.errors.InvalidArgumentError as error:
                assert "line" in error.message or "record" in error.message
