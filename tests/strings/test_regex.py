"""Patterns mean what they do to RE2, whichever engine runs them."""

import random

import pytest

import tensorbrook as tf
from tensorbrook.ops.strings import patterns


@pytest.mark.parametrize(
    ("text", "pattern", "rewrite", "expected"),
    [
        ("a,é!", "[[:punct:]]", "", "aé"),
        ("é1", r"\w", "_", "é_"),
        ("a\x0b b", r"\s", "_", "a\x0b_b"),
        ("a漢é", r"\p{Han}|\P{Latin}", "_", "a_é"),
        ("a\n", "$", "!", "a\n!"),
        ("baaé", "a*", "-", "-b-é-"),
        ("a¿b.", "([¿.])", r" \1 ", "a ¿ b . "),
        ("ab", "(a)|(b)", r"\2\\\0", r"\ab\b"),
        ("ab", "a", r"\1", "ab"),
        ("a.b", r"\Q.\E", r"g<0>\\n", r"ag<0>\nb"),
        ("a" * 5000, "(a*)*b", "", "a" * 5000),  # no backtracking engine would finish
    ],
    ids=lambda part: ascii(part[:12]),
)
def test_replacement(text, pattern, rewrite, expected):
    assert tf.strings.regex_replace(text, pattern, rewrite).numpy() == expected.encode()


@pytest.mark.parametrize("pattern", ["(", "(?=a)", r"(a)\1"])
def test_what_re2_lacks_is_refused(pattern):
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not valid"):
        tf.strings.regex_full_match("a", pattern)


def test_python_agrees_with_re2_on_the_patterns_that_it_takes(monkeypatch):
    rng = random.Random(0)
    atoms = ["a", "é", " ", "[]a]", "[a-]", "[[:punct:]]", r"\W", r"\x{e9}", r"\\", "(a)", "(é.)"]
    letters = [b"a", b"b", b" ", b"]", b"-", b"\\", b"\n", "é".encode(), b"\xff"]
    cases = []
    for _ in range(150):
        branches = ["".join(rng.choices(atoms, k=rng.randint(1, 2))) + rng.choice(["", "+", "{2,}"]) for _ in "ab"]
        pattern, alphabet = "|".join(branches[: rng.randint(1, 2)]).encode(), letters[: rng.randint(7, 9)]
        strings = [b"".join(rng.choices(alphabet, k=rng.randrange(8))) for _ in range(10)]
        cases.append((pattern, rng.choice([b"", rb" \0 ", rb" \1 ", rb"\\x"]), strings, rng.random() < 0.8))

    def results():
        return [(patterns.replace(*case), patterns.full_matches(case[0], case[2])) for case in cases]

    assert sum(patterns._for_python(case[0], case[2]) is not None for case in cases) > 100
    quick = results()
    monkeypatch.setattr(patterns, "_for_python", lambda *arguments: None)
    assert quick == results()
