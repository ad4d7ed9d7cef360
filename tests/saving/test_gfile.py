"""`tf.io.gfile`, on the local file system and on one of fsspec's."""

import pytest

import tensorbrook as tf

gfile = tf.io.gfile


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    path = str(tmp_path / "é x") if request.param == "local" else f"memory://{tmp_path.name}"
    gfile.makedirs(path)
    return path


def test_reading_and_writing(folder):
    path = gfile.join(folder, "notes.txt")
    with gfile.GFile(path, "w") as file:
        file.write("café\r\n")
        file.write(b"two")
    with gfile.GFile(path, "a") as file:
        file.write("!")
    assert list(gfile.GFile(path)) == ["café\r\n", "two!"]
    with gfile.GFile(path) as file:
        assert (file.read(4), file.tell(), file.size()) == ("café", 5, 11)
        file.seek(-2, 2)
        assert file.read() == "o!"
    assert gfile.GFile(path, "rb").read(4) == b"caf\xc3"


def test_folders(folder):
    gfile.makedirs(f"{folder}/a/b")
    tf.io.write_file(f"{folder}/a/b/one.txt", "1")
    gfile.copy(f"{folder}/a/b/one.txt", f"{folder}/a/two.txt")
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.rename(f"{folder}/a/two.txt", f"{folder}/a/b/one.txt")
    gfile.rename(f"{folder}/a/two.txt", f"{folder}/a/three.txt")
    assert list(gfile.walk(f"{folder}/a")) == [
        (f"{folder}/a", ["b"], ["three.txt"]),
        (f"{folder}/a/b", [], ["one.txt"]),
    ]
    assert gfile.glob(f"{folder}/a/*/*.txt") == [f"{folder}/a/b/one.txt"]
    assert (gfile.stat(f"{folder}/a/three.txt").length, gfile.isdir(f"{folder}/a/b")) == (1, True)
    gfile.rmtree(f"{folder}/a")
    assert not gfile.exists(f"{folder}/a")


def test_errors_name_the_file(folder):
    for action in (gfile.remove, gfile.stat, gfile.listdir, lambda path: gfile.GFile(path).read(), tf.io.read_file):
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            action(f"{folder}/absent")
    with pytest.raises(tf.errors.UnimplementedError, match="nosuch"):
        gfile.exists("nosuch://bucket/file")
