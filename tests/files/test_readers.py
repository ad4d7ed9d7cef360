"""Datasets of records and lines: compression, damage, limits and resuming."""

import gzip
import random
import struct
import tracemalloc
import zlib

import pytest

import tensorbrook as tf
from tensorbrook.lib.io import lines, records

data = tf.data
COMPRESS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}
RECORDS = [f"record {n} ".encode() * (n % 50) for n in range(200)]
FRAMED = list(map(records.framed, RECORDS))


def saved(folder, content, name="file"):
    (folder / name).write_bytes(content)
    return folder / name


def outcomes(dataset):
    """Each element, or the error in its place."""
    iterator, found = dataset.as_numpy_iterator(), []
    while True:
        try:
            found.append(next(iterator))
        except StopIteration:
            return found
        except tf.errors.OpError as error:
            found.append(error)


@pytest.mark.parametrize("compression", COMPRESS)
def test_what_is_written_is_read(tmp_path, compression):
    with tf.io.TFRecordWriter(tmp_path / "file", compression) as writer:
        for record in RECORDS:
            writer.write(record)
    assert outcomes(data.TFRecordDataset(tmp_path / "file", compression, buffer_size=1)) == RECORDS
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"")


def test_concatenated_gzip_members(tmp_path):
    whole = b"".join(FRAMED)
    path = saved(tmp_path, gzip.compress(whole[:1001]) + gzip.compress(b"") + gzip.compress(whole[1001:]) + bytes(9))
    assert outcomes(data.TFRecordDataset(path, "GZIP")) == RECORDS
    (error,) = outcomes(data.TFRecordDataset(path))
    assert "compression_type='GZIP'" in error.message


@pytest.mark.parametrize("place", [0, 9, 20, -1], ids=["length", "its checksum", "data", "their checksum"])
def test_a_damaged_record_takes_only_its_own_place(tmp_path, place):
    damaged = bytearray(FRAMED[70])
    damaged[place] ^= 1
    dataset = data.TFRecordDataset(path := saved(tmp_path, b"".join([*FRAMED[:70], damaged, *FRAMED[71:]])))
    error = outcomes(dataset)[70]
    assert isinstance(error, tf.errors.DataLossError)
    assert f"{path}, at offset {sum(map(len, FRAMED[:70]))}:" in error.message
    assert outcomes(dataset.ignore_errors()) == RECORDS[:70] + RECORDS[71:]


@pytest.mark.parametrize("compression", COMPRESS)
def test_a_file_that_is_cut_short_gives_what_it_has_and_the_next_file_follows(tmp_path, compression):
    whole = COMPRESS[compression](b"".join(FRAMED))
    paths = [saved(tmp_path, whole[:-30]), tmp_path / "absent", saved(tmp_path, whole, "other")]
    *first, cut, absent = outcomes(data.TFRecordDataset(paths, compression))[: -len(RECORDS)]
    assert len(first) > 150 and first == RECORDS[: len(first)]
    assert (type(cut), type(absent)) == (tf.errors.DataLossError, tf.errors.NotFoundError)


def test_damage_to_a_gzip_checksum_comes_after_the_records(tmp_path):
    *good, error = outcomes(
        data.TFRecordDataset(saved(tmp_path, gzip.compress(b"".join(FRAMED))[:-8] + bytes(8)), "GZIP")
    )
    assert good == RECORDS and isinstance(error, tf.errors.DataLossError)


@pytest.mark.parametrize(("length", "cause"), [(1 << 40, "limit"), (1 << 30, "truncated")])
def test_a_huge_length_allocates_nothing(tmp_path, length, cause):
    size = struct.pack("<Q", length)
    dataset = data.TFRecordDataset(saved(tmp_path, size + records.framed(size)[-4:] + bytes(100)))
    tracemalloc.start()
    (error,), (_, peak) = outcomes(dataset), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert cause in error.message and peak < 1 << 22


@pytest.mark.parametrize("compression", COMPRESS)
def test_random_damage_gives_only_true_records(tmp_path, compression):
    rng, whole = random.Random(0), COMPRESS[compression](b"".join(FRAMED[:40]))
    for _ in range(40):
        at = rng.randrange(len(whole))
        path = saved(tmp_path, whole[:at] + rng.randbytes(rng.randrange(20)) + whole[at + rng.randrange(20) :])
        found = outcomes(data.TFRecordDataset(path, compression))
        known = RECORDS[:40] if compression else iter(RECORDS[:40])  # damaged compression can repeat earlier bytes
        assert all(record in known for record in found if isinstance(record, bytes))
        assert found == RECORDS[:40] or any(isinstance(x, tf.errors.DataLossError) for x in found)


@pytest.mark.parametrize(
    "content",
    [b"\xc3\xa9\n\nb\n", b"\xc3\xa9\n\nb", b"\xef\xbb\xbf\xc3\xa9\r\n\r\nb\r\n", b"\xc3\xa9\r\rb\r"],
    ids=["clean", "no last newline", "windows", "old mac"],
)
def test_lines(tmp_path, content):
    assert outcomes(data.TextLineDataset(saved(tmp_path, content))) == ["é".encode(), b"", b"b"]


def test_text_that_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 10_000)
    short, error = outcomes(data.TextLineDataset(saved(tmp_path, b"a\n" + bytes(50_000)), buffer_size=1))
    assert short == b"a" and "limit" in error.message
    assert "UTF-16" in outcomes(data.TextLineDataset(saved(tmp_path, "a\n".encode("utf-16"))))[0].message


def test_fixed_length_records(tmp_path):
    path = saved(tmp_path, b"head" + b"a\0b\0" * 3000 + b"end")
    assert outcomes(data.FixedLengthRecordDataset(path, 2, 4, 3, buffer_size=1)) == [b"a\0", b"b\0"] * 3000
    assert "12007 bytes" in outcomes(data.FixedLengthRecordDataset(path, 7, 4, 3))[-1].message


def test_parallel_reads_take_turns(tmp_path):
    paths = [saved(tmp_path, b"a\nb\nc\n", "first"), saved(tmp_path, b"x\ny\n", "second")]
    assert b"".join(outcomes(data.TextLineDataset(paths, num_parallel_reads=2))) == b"axbyc"


ROWS = [f'{n},"line\n{n}"\n'.encode() if n % 97 else b"bad,row\n" for n in range(900)]
FORMATS = {
    "records": (b"".join(FRAMED[:60]) + b"junk" + b"".join(FRAMED[60:]), data.TFRecordDataset, {}),
    "lines": (b"\xef\xbb\xbf" + b"\r\n".join(RECORDS), data.TextLineDataset, {}),
    "fixed": (b"".join(RECORDS)[:20005], data.FixedLengthRecordDataset, {"record_bytes": 50, "header_bytes": 5}),
    "csv": (b"n,text\n" + b"".join(ROWS), data.experimental.CsvDataset, {"record_defaults": [0, ""], "header": True}),
}


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("name", FORMATS)
def test_a_checkpoint_resumes_exactly(tmp_path, name, compression):
    content, kind, settings = FORMATS[name]
    path = saved(tmp_path, COMPRESS[compression](content))
    dataset = kind([path, path], compression_type=compression, buffer_size=1, **settings).ignore_errors()
    iterator, found = dataset.as_numpy_iterator(), []
    while (element := next(iterator, None)) is not None:
        found.append(element)
        if len(found) % 131 == 1:
            position = tf.train.Checkpoint(at=iterator).write(tmp_path / "position")
            iterator = dataset.as_numpy_iterator()
            tf.train.Checkpoint(at=iterator).read(position)
    assert found == outcomes(dataset) and len(found) > 390


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(copies):
        dataset = data.TFRecordDataset(saved(tmp_path, gzip.compress(b"".join(FRAMED) * copies, 1)), "GZIP").batch(64)
        tracemalloc.start()
        count, (_, most) = sum(map(len, dataset)), tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == len(RECORDS) * copies
        return most

    assert peak(150) < 1.5 * peak(15)
