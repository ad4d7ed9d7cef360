"""Regular expressions over many strings, with RE2's syntax, meaning and linear time.

RE2 decides what every pattern means. But a call from Python costs a microsecond for each match, so the simple patterns
of text cleaning are also rewritten for Python's `re`, which replaces all the matches in a string in one call.
"""

from __future__ import annotations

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
_SURROGATES = range(0xD800, 0xE000)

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


def full_matches(pattern: bytes, strings: Iterable[bytes]) -> list[bool]:
    """Whether the pattern matches the whole of each string."""
    match = compiled(pattern).Match
    return [match(_WHOLE, string, 0, len(string))[0][0] == 0 for string in strings]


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


@functools.cache
def _characters(limit: int) -> bytes:
    codes = np.arange(limit, dtype="<u4")
    return codes[(codes < _SURROGATES.start) | (codes >= _SURROGATES.stop)].tobytes().decode("utf-32-le").encode()


@functools.lru_cache(1024)
def character_ranges(atom: str, limit: int = sys.maxunicode + 1) -> list[tuple[int, int]]:
    """The first and last code point of each run below `limit` that a one-character pattern matches."""
    characters, ranges = _characters(limit), []
    for ((start, end),) in _matches(compiled(f"{atom}+".encode()), characters):
        first, last = characters[start : start + 4], characters[max(start, end - 4) : end]
        ranges.append((ord(first.decode(errors="ignore")[0]), ord(last.decode(errors="ignore")[-1])))
    return ranges


def _as_class(token: re.Match[str], is_ascii: bool) -> str:
    if token[1] is None:
        return token[0]
    if token[1].isalnum():
        return token[1] if token[1].isascii() or not is_ascii else "(?!)"
    ranges = character_ranges(token[1], 128) if is_ascii else character_ranges(token[1])
    spelled = (re.escape(chr(low)) + f"-{re.escape(chr(high))}" * (high > low) for low, high in ranges)
    return f"[{''.join(spelled)}]" if ranges else "(?!)"


@functools.lru_cache(256)
def _for_python(pattern: bytes, is_ascii: bool) -> re.Pattern[Any] | None:
    """A simple pattern as `re` has it: for ASCII bytes, or else for any text."""
    text = pattern.decode(errors="replace")
    if len(text) > _LONGEST_SIMPLE or not _SIMPLE.fullmatch(text):
        return None
    source = _TOKEN.sub(functools.partial(_as_class, is_ascii=is_ascii), text)
    return re.compile(source.encode()) if is_ascii else re.compile(source)


def _template(rewrite: bytes) -> tuple[list[Any], bool]:
    """The bytes and group numbers of a replacement, up to its first bad escape; and whether it has none."""
    first, *rest = _REFERENCE.split(rewrite)
    parts: list[Any] = [first]
    for escaped, literal in zip(rest[::2], rest[1::2], strict=True):
        if not escaped.isdigit() and escaped != b"\\":
            return parts, False
        parts += [int(escaped) if escaped.isdigit() else escaped, literal]
    return parts, True


def _replace_with_python(pattern: bytes, parts: list[Any], strings: Sequence[bytes], count: int) -> list[bytes] | None:
    is_ascii = all(map(bytes.isascii, strings))
    simple = _for_python(pattern, is_ascii)
    if simple is None:
        return None
    template = b"".join(b"\\g<%d>" % x if isinstance(x, int) else x.replace(b"\\", b"\\\\") for x in parts)
    if is_ascii and not template and not count and _ONE_CHARACTER.fullmatch(pattern.decode()):
        unwanted = b"".join(simple.findall(_characters(128)))
        return list(map(bytes.translate, strings, itertools.repeat(None), itertools.repeat(unwanted)))
    if is_ascii:
        return list(map(simple.sub, itertools.repeat(template), strings, itertools.repeat(count)))
    try:
        texts = map(
            simple.sub, itertools.repeat(template.decode()), map(bytes.decode, strings), itertools.repeat(count)
        )
        return list(map(str.encode, texts))
    except UnicodeDecodeError:
        return None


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
