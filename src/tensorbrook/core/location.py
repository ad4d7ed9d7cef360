"""Finding the line of the user's program on whose behalf an op runs."""

from __future__ import annotations

import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # noqa: PTH120 (pathlib is slow to import)


class Location(NamedTuple):
    """A line of source."""

    file: str
    line: int
    function: str

    def __str__(self) -> str:
        place = f'File "{self.file}", line {self.line}, in {self.function}'
        source = linecache.getline(self.file, self.line).strip()
        return f"  {place}\n    {source}" if source else f"  {place}"


def is_ours(frame: FrameType) -> bool:
    """Whether the frame runs this package's code."""
    return frame.f_code.co_filename.startswith(_PACKAGE)


def user_location() -> Location | None:
    """The innermost line on the stack that is outside this package."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
