"""Regular expressions over many strings, with RE2's syntax, meaning and linear time.

RE2 decides what every pattern means. But a call from Python costs a microsecond for each match, so the simple patterns
of text cleaning are also rewritten for Python's `re`, which replaces all the matches in a string in one call.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import re2

from tensorbrook.core.errors import OperandError
from tensorbrook.ops.strings.elements import shown

_ANYWHERE, _WHOLE = re2._re2.RE2.Anchor.UNANCHORED, re2._re2.RE2.Anchor.ANCHOR_BOTH
_ASCII, _UNICODE, _SURROGATES = range(128), range(sys.maxunicode + 1), range(0xD800, 0xE000)

# A part of a pattern that matches exactly one character.
_ATOM = (
    r"(?>\[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|(?!\[:)[^\]\\])*+\]"
    r"|\\[pPx]\{[^}]*\}|\\[pP][A-Z]|\\x\w\w|\\[dDsSwWaftnrv]|\\[ -/:-@\[-`{-~]|[^\\\[(){|*+?^$])"
)
# Atoms, of which only the last may repeat. Such a branch never backtracks, and never matches nothing.
_REPEAT = r"(?:\+|\{[1-9],\})?"
_BRANCH = rf"(?:{_ATOM}|\({_ATOM}+\))*(?:{_ATOM}{_REPEAT}|\({_ATOM}+{_REPEAT}\))"
_SIMPLE = re.compile(rf"{_BRANCH}(?:\|{_BRANCH})*")
_LONGEST_SIMPLE = 256
_NOTHING = r"[^\s\S]"
_TOKEN = re.compile(rf"\{{\d,\}}|({_ATOM})")
_ONE_CHARACTER = re.compile(rf"{_ATOM}\+?")
_REFERENCE = re.compile(rb"\\(.?)", re.DOTALL)


@functools.lru_cache(256)
def compiled(pattern: bytes) -> Any:
    """RE2's own object. The `re`-like wrapper around it would triple the cost of a match."""
    options = re2.Options()
    options.log_errors = False
    regex = re2._re2.RE2(pattern, options)
    if not regex.ok():
        raise OperandError(f"the pattern {shown(pattern)} is not valid: {regex.error().decode(errors='replace')}")
    return regex


def _matches(regex: Any, string: bytes) -> Iterator[list[tuple[int, int]]]:
    """The spans of each match and its groups. Unlike Python, RE2 takes no empty match at the end of another."""
    match, length, position, previous_end = regex.Match, len(string), 0, -1
    while position <= length and (spans := match(_ANYWHERE, string, position, length))[0][0] >= 0:
        if spans[0][1] == previous_end:
            character = string[position : position + 4].decode(errors="surrogateescape")[:1]
            position += len(character.encode(errors="surrogateescape")) or 1
        else:
            position = previous_end = spans[0][1]
            yield spans


@functools.lru_cache(4)
def _characters(among: range) -> bytes:
    codes = np.arange(among.start, among.stop, dtype="<u4")
    return codes[(codes < _SURROGATES.start) | (codes >= _SURROGATES.stop)].tobytes().decode("utf-32-le").encode()


@functools.lru_cache(1024)
def character_ranges(atom: str, among: range) -> list[tuple[int, int]]:
    """The first and last code point of each run, among those given, that a one-character pattern matches."""
    characters, ranges = _characters(among), []
    for ((start, end),) in _matches(compiled(f"{atom}+".encode()), characters):
        first, last = characters[start : start + 4], characters[max(start, end - 4) : end]
        ranges.append((ord(first.decode(errors="ignore")[0]), ord(last.decode(errors="ignore")[-1])))
    return ranges


def _as_class(token: re.Match[str], is_ascii: bool) -> str:
    if token[1] is None:
        return token[0]
    if token[1].isalnum():
        return token[1] if token[1].isascii() or not is_ascii else _NOTHING
    ranges = character_ranges(token[1], _ASCII if is_ascii else _UNICODE)
    spelled = (re.escape(chr(low)) + f"-{re.escape(chr(high))}" * (high > low) for low, high in ranges)
    return f"[{''.join(spelled)}]" if ranges else _NOTHING


@functools.lru_cache(256)
def _translated(pattern: bytes, is_ascii: bool) -> re.Pattern[Any] | None:
    text = pattern.decode(errors="replace")
    if len(text) > _LONGEST_SIMPLE or not _SIMPLE.fullmatch(text):
        return None
    source = _TOKEN.sub(functools.partial(_as_class, is_ascii=is_ascii), text)
    return re.compile(source.encode()) if source.isascii() else re.compile(source)


def _for_python(pattern: bytes, strings: Sequence[bytes]) -> re.Pattern[Any] | None:
    """A simple pattern as `re` has it. That is for bytes if only ASCII can match here, and otherwise for text."""
    return _translated(pattern, all(map(bytes.isascii, strings)))


def full_matches(pattern: bytes, strings: Sequence[bytes]) -> list[bool]:
    """Whether the pattern matches the whole of each string."""
    match, simple = compiled(pattern).Match, _for_python(pattern, strings)
    if simple is not None:
        with contextlib.suppress(UnicodeDecodeError):
            subjects = strings if isinstance(simple.pattern, bytes) else map(bytes.decode, strings)
            return list(map(bool, map(simple.fullmatch, subjects)))
    return [match(_WHOLE, string, 0, len(string))[0][0] == 0 for string in strings]


def _template(rewrite: bytes) -> tuple[list[Any], bool]:
    """The bytes and group numbers of a replacement, up to its first bad escape; and whether it has none."""
    first, *rest = _REFERENCE.split(rewrite)
    parts: list[Any] = [first]
    for escaped, literal in zip(rest[::2], rest[1::2], strict=True):
        if not escaped.isdigit() and escaped != b"\\":
            return parts, False
        parts += [int(escaped) if escaped.isdigit() else escaped, literal]
    return parts, True


def _substituted(simple: re.Pattern[Any], parts: list[Any], subjects: Iterable[Any], count: int) -> Iterable[Any]:
    """`simple.sub` of each subject. The literal parts are text or bytes, as the pattern is."""
    spelled: Any = str.encode if isinstance(simple.pattern, bytes) else str
    if len(parts) == 3 and parts[0] == parts[2] and not count and parts[1] == simple.groups:
        # Setting the matches off with spaces is common, and splitting is quicker than filling in a template.
        whole = simple if simple.groups else re.compile(spelled("(%s)") % simple.pattern)
        if whole.groups == 1 and whole.pattern[:1] + whole.pattern[-1:] == spelled("()"):
            return map(parts[0].join, map(whole.split, subjects))
    slash = spelled("\\")
    template = slash[:0].join(
        spelled(rf"\g<{x}>") if isinstance(x, int) else x.replace(slash, 2 * slash) for x in parts
    )
    return map(simple.sub, itertools.repeat(template), subjects, itertools.repeat(count))


def _replace_with_python(pattern: bytes, parts: list[Any], strings: Sequence[bytes], count: int) -> list[bytes] | None:
    simple = _for_python(pattern, strings)
    if simple is None:
        return None
    if isinstance(simple.pattern, str):
        try:
            parts = [x if isinstance(x, int) else x.decode() for x in parts]
            return list(map(str.encode, _substituted(simple, parts, map(bytes.decode, strings), count)))
        except UnicodeDecodeError:
            return None
    if parts == [b""] and not count and _ONE_CHARACTER.fullmatch(pattern.decode()):
        unwanted = b"".join(simple.findall(_characters(_ASCII)))
        return list(map(bytes.translate, strings, itertools.repeat(None), itertools.repeat(unwanted)))
    return list(_substituted(simple, parts, strings, count))


def replace(pattern: bytes, rewrite: bytes, strings: Sequence[bytes], everywhere: bool) -> Sequence[bytes]:
    r"""The strings with the first match, or all, replaced by `rewrite`, in which `\0` to `\9` stand for groups.

    As in TensorFlow, a `rewrite` that names a missing group replaces nothing.
    """
    regex, (parts, is_valid) = compiled(pattern), _template(rewrite)
    groups = [int(escaped) for escaped in _REFERENCE.findall(rewrite) if escaped.isdigit()]
    if max(groups, default=0) > regex.NumberOfCapturingGroups() or not (is_valid or everywhere):
        return strings
    if (results := _replace_with_python(pattern, parts, strings, 0 if everywhere else 1)) is not None:
        return results
    parts, results = [part for part in parts if part != b""], []
    for string in strings:
        done, found = 0, []
        for spans in _matches(regex, string):
            found.append(string[done : spans[0][0]])
            found += [string[slice(*spans[x])] if isinstance(x, int) else x for x in parts] if groups else parts
            done = spans[0][1]
            if not everywhere:
                break
        results.append(b"".join([*found, string[done:]]) if found else string)
    return results
