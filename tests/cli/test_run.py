"""`tensorbrook run` is held to what the interpreter itself does with the same program."""

import importlib.metadata
import subprocess
import sys
import textwrap
import zipfile

import pytest

import tensorbrook

RUN = ("-m", "tensorbrook", "run")
SURROUNDINGS = """
import atexit, os, sys
print(sys.argv, os.path.abspath(sys.path[0]), __name__, os.path.abspath(__file__), __package__, sorted(globals()))
print(__spec__ and __spec__.name, type(__loader__).__name__, type(__builtins__).__name__)
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
"""


@pytest.fixture
def python(tmp_path):
    def run(*arguments):
        command = [sys.executable, *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
        return result.returncode, result.stdout, result.stderr

    return run


@pytest.mark.parametrize("program", [["app/__main__.py"], ["link.py"], ["app"], ["app.zip"], ["-m", "app"]])
def test_a_program_sees_what_it_would_under_python(program, python, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(SURROUNDINGS)
    (tmp_path / "link.py").symlink_to("app/__main__.py")
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", SURROUNDINGS)
    arguments = [*program, "--", "--version", "-m", "two words", "-h"]
    expected = python(*arguments)
    assert expected[0] == 0
    assert python(*RUN, *arguments) == expected


@pytest.mark.parametrize(
    "source",
    [
        b"raise SystemExit(7)",
        b"raise SystemExit('goodbye')",
        b"def f():\n    raise ValueError('late') from KeyError('early')\nf()",
        b"raise KeyboardInterrupt",
        b"def broken(:",
        b"import sys\nsys.excepthook = lambda kind, value, frames: print(frames.tb_lineno)\n1 / 0",
        b"\xef\xbb\xbfx: int = 1\r\nprint(__annotations__)\r\n",
        b"# coding: latin-1\nprint(ascii('\xe9'))",
    ],
)
def test_a_program_ends_as_it_would_under_python(source, python, tmp_path):
    (tmp_path / "script.py").write_bytes(source)
    assert python(*RUN, "script.py") == python("script.py")


def test_a_missing_program(python):
    assert python(*RUN, "absent.py") == (2, "", "tensorbrook: can't open file 'absent.py': No such file or directory\n")
    assert python(*RUN, "-m", "absent") == python("-m", "absent")
    status, _, message = python(*RUN)
    assert status == 2
    assert "PROGRAM" in message


def test_version(python):
    release = importlib.metadata.version("tensorbrook")
    line = f"tensorbrook {release}, with the API of TensorFlow {tensorbrook.__version__}\n"
    assert python("-m", "tensorbrook", "--version") == (0, line, "")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_child_processes_have_the_alias(method, python, tmp_path):
    source = f"""
        import multiprocessing
        import tensorflow as tf

        def work():
            print(tf.__name__)

        if __name__ == "__main__":
            child = multiprocessing.get_context({method!r}).Process(target=work)
            child.start()
            child.join()
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    assert python(*RUN, "script.py") == (0, "tensorbrook\n", "")
