"""What the commands that take a model have in common."""

from __future__ import annotations

from collections.abc import Collection

_DEFAULT = "serving_default"


def chosen_signature(names: Collection[str], wanted: str | None) -> str:
    """The signature that was asked for; or else the default one, or the only one."""
    if not names:
        raise ValueError("the model has no signatures")
    name = wanted or (next(iter(names)) if len(names) == 1 else _DEFAULT)
    if name not in names:
        raise ValueError(f"the model has no signature {name!r}. Give --signature one of {sorted(names)}.")
    return name


def printable(text: str) -> str:
    """Text from a file, with escapes for whatever a terminal would act on or XML cannot hold."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
