"""The comparison itself: it must see each kind of difference, and name it so that no excuse covers another."""

import numpy as np
import pytest

from parity import compare
from parity.__main__ import excuses
from parity.probes import Raised, Unanswered
from parity.surface import _parameters

nan, inf = np.nan, np.inf


def floats(*values):
    return [("float32", np.float32(values))]


@pytest.mark.parametrize(
    ("theirs", "ours", "aspects"),
    [
        (floats(1, nan, inf), floats(1.00001, nan, inf), []),
        (floats(1, 2), floats(1, 2.001), ["value:0"]),
        (floats(nan, 2), floats(1, 2), ["nan:0"]),
        (floats(nan, 2), floats(1, 3), ["value:0"]),
        (floats(1), floats(nan), ["our-nan:0"]),
        (floats(inf), floats(nan), ["nonfinite:0"]),
        (floats(inf), floats(1), ["value:0"]),
        (floats(1), floats(1, 1), ["shape:0"]),
        (floats(1), [("float64", np.ones(1))], ["dtype:0"]),
        (Raised("ValueError", ""), floats(1), ["accepts"]),
        (floats(1), Raised("ValueError", ""), ["refuses"]),
        (Raised("ValueError", "one"), Raised("ValueError", "another"), []),
        (Raised("ValueError", ""), Raised("TypeError", ""), ["exception-ValueError"]),
        (floats(1), Unanswered("the process died"), ["dies"]),
        (Unanswered("the process died"), floats(1), []),
    ],
)
def test_difference_in_an_answer_is_named(theirs, ours, aspects):
    key = "family-row", "given", "value"
    found = compare.of_examples({key: theirs}, {key: ours})
    assert [x.name for x in found] == [f"family-row/given/{aspect}" for aspect in aspects]


def test_excuse_covers_only_its_aspect_and_result():
    difference = compare.Difference("family-row/zeros/gradient-nan:1", "")
    patterns = ["*/gradient-nan", "*/gradient-nan:1", "*/gradient-nan:0", "*/gradient", "*/nan"]
    assert [excuses(pattern, difference) for pattern in patterns] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("ours", "fault"),
    [
        (lambda x, axis=0, name=None, extra=1: None, None),
        (lambda x, name=None, axis=0: None, "`axis` is not argument 2; `name` is not argument 3"),
        (lambda x, axis=1, name=None: None, "`axis` defaults to 1, not 0"),
        (lambda x, axis=0: None, "no `name`"),
        (lambda x, axis=0, name=None, *, extra: None, "needs `extra`"),
    ],
)
def test_difference_in_a_signature_is_described(ours, fault):
    theirs = _parameters(lambda x, axis=0, name=None: None)
    found = compare.of_signatures({"tf.f": theirs}, {"tf.f": _parameters(ours)})
    assert [x.detail for x in found] == ([fault] if fault else [])
