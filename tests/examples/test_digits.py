import gzip
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
idx = runpy.run_path(str(EXAMPLES / "idx.py"))
read_folder, IdxError = idx["read_folder"], idx["IdxError"]

# Noise with one bright row, whose position is the label.
LABELS = np.tile(np.uint8([1, 4]), 20)
IMAGES = np.random.default_rng(0).integers(0, 50, (40, 7, 5), np.uint8)
IMAGES[np.arange(40), LABELS] = 255


def encode(array, code=0x08):
    return struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()


def write_folder(folder, name="{}-{}-idx{}-ubyte", pack=bytes):
    for split in ("train", "t10k"):
        for kind, array in [("images", IMAGES), ("labels", LABELS)]:
            (folder / name.format(split, kind, array.ndim)).write_bytes(pack(encode(array)))


def run_example(folder, *arguments):
    command = [sys.executable, EXAMPLES / "digits.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=180, check=False)


def accuracy(result):
    assert result.returncode == 0, result.stderr
    return float(re.search(r"Held-out accuracy: ([\d.]+)%", result.stdout)[1])


def test_the_demo_learns_the_digits(tmp_path):
    result = run_example(tmp_path)
    assert accuracy(result) >= 97
    assert "1 native call\n" in result.stdout
    assert "100%" in result.stderr
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_learns_a_folder(tmp_path):
    write_folder(tmp_path)
    assert accuracy(run_example(tmp_path, ".", "--epochs", "40")) == 100


def test_the_demo_reports_a_bad_folder_in_one_line(tmp_path):
    result = run_example(tmp_path, "absent")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "error: absent is not a folder")


@pytest.mark.parametrize(
    "copies",
    [
        [("{}-{}-idx{}-ubyte", bytes)],
        [("{}-{}.idx{}-ubyte", bytes)],
        [("{}-{}-idx{}-ubyte.gz", gzip.compress)],
        [("{}-{}-idx{}-ubyte.gz", bytes)],
        [("letters-{}-{}-idx{}-ubyte.gz", gzip.compress)],
        [("{}-{}-idx{}-ubyte", bytes), ("{}-{}-idx{}-ubyte.gz", gzip.compress), ("._{}-{}-idx{}-ubyte", bytes)],
    ],
)
def test_files_as_people_keep_them(copies, tmp_path):
    for name, pack in copies:
        write_folder(tmp_path, name, pack)
    np.testing.assert_equal(read_folder(tmp_path), ((IMAGES, LABELS), (IMAGES, LABELS)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train-images-idx3-ubyte", None, "no file named like train-images-idx3-ubyte"),
        ("more-train-images-idx3-ubyte", b"", "several files"),
        ("train-images-idx3-ubyte", b"", "not an IDX file"),
        ("train-images-idx3-ubyte", b"<html>Not Found", "not an IDX file"),
        ("train-images-idx3-ubyte", encode(IMAGES)[:9], "ends inside its header"),
        ("train-images-idx3-ubyte", encode(IMAGES)[:-1], "takes 1400 bytes, but it holds 1399"),
        ("train-images-idx3-ubyte", b"\0\0\x08\x03" + b"\xff" * 12, "but it holds 0"),
        ("train-images-idx3-ubyte", gzip.compress(encode(IMAGES))[:-20], "can't be read"),
        ("train-images-idx3-ubyte", encode(IMAGES[:0]), "is empty"),
        ("train-images-idx3-ubyte", encode(LABELS), "should have the shape"),
        ("train-images-idx3-ubyte", encode(np.full(IMAGES.shape, np.nan, ">f4"), 0x0D), "not a number"),
        ("train-labels-idx1-ubyte", encode(IMAGES), "should hold a list of integers"),
        ("train-labels-idx1-ubyte", encode(LABELS[1:]), "has 39 labels"),
        ("t10k-images-idx3-ubyte", encode(IMAGES[:, 1:]), r"but the test images \(6, 5\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_named(name, content, message, tmp_path):
    write_folder(tmp_path)
    if content is None:
        (tmp_path / name).unlink()
    else:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(IdxError, match=message):
        read_folder(tmp_path)
