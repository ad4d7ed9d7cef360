"""Whole TensorFlow programs, run unchanged: `GROUP/NAME.py` must print what TensorFlow did, in `NAME.expected`.

Floats may differ slightly. Integers, bytes literals and all other text must be equal.
"""

import itertools
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

RTOL, ATOL = 1e-3, 1e-5
PROGRAMS = sorted(Path(__file__).parent.glob("*/[!_]*.py"))

# A bytes literal is text even if it holds digits, so it is matched first.
BYTES = r"""\bb'(?:[^'\\]|\\.)*'|\bb"(?:[^"\\]|\\.)*\""""
FLOAT = r"(?<![\w.])(?P<float>-?(?:\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+))(?![\w.])"
TOKEN = re.compile(f"{BYTES}|{FLOAT}")


def text_and_floats(line):
    text = TOKEN.sub(lambda match: "\0" if match["float"] else match[0], line)
    return text, [float(match["float"]) for match in TOKEN.finditer(line) if match["float"]]


def same_line(expected, actual):
    (wanted_text, wanted), (got_text, got) = text_and_floats(expected), text_and_floats(actual)
    return wanted_text == got_text and all(
        w == g or (math.isfinite(w) and abs(w - g) <= ATOL + RTOL * abs(w)) for w, g in zip(wanted, got, strict=True)
    )


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_program_prints_what_tensorflow_printed(program, tmp_path):
    private = {"TMPDIR": str(tmp_path), "KERAS_HOME": str(tmp_path / ".keras"), "KERAS_BACKEND": "tensorflow"}
    result = subprocess.run(
        [sys.executable, "-m", "tensorbrook", "run", program],
        cwd=tmp_path,
        env={**os.environ, **private, "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=180,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    recorded = program.with_suffix(".expected").read_text(encoding="utf-8")
    pairs = itertools.zip_longest(recorded.splitlines(), result.stdout.splitlines(), fillvalue="<end of output>")
    for number, (expected, actual) in enumerate(pairs, 1):
        assert same_line(expected, actual), f"line {number} differs\nexpected: {expected}\nactual:   {actual}"


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("loss [1.0, 2e-07]", "loss [1.0005, 0.0]", True),
        ("loss 1.0", "loss 1.002", False),
        ("loss 1.0", "loss nan", False),
        ("loss 1.0", "loss 1", False),
        ("count 10000", "count 10001", False),
        ("b'1.0'", "b'1.0001'", False),
        ('b"1.0"', 'b"1.0001"', False),
    ],
)
def test_only_floats_may_differ(expected, actual, same):
    assert same_line(expected, actual) is same
