"""`tf.io.gfile`: files and folders, local or remote."""

from __future__ import annotations

import codecs
import functools
import io
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

from tensorbrook.core import errors
from tensorbrook.ops import filesystem
from tensorbrook.ops.filesystem import Status, as_text, errors_about, using

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A file that opens on first use. Text is UTF-8, and line endings are left as they are."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        if mode.replace("b", "") not in _MODES:
            raise errors.InvalidArgumentError(
                None, None, f"The mode must be one of {_MODES}, or with 'b'; got {mode!r}"
            )
        self.name, self.mode, self.closed = name, mode, False
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        return filesystem.open_file(self.name, self.mode.replace("b", "") + "b")

    def _as_read(self, data: bytes, *, is_last: bool) -> str | bytes:
        return data if "b" in self.mode else self._decoder.decode(data, is_last)

    def _call(self, method: str, *arguments: Any) -> Any:
        with errors_about(self.name):
            try:
                return getattr(self._file, method)(*arguments)
            except io.UnsupportedOperation:
                message = f"{as_text(self.name)} is open in mode {self.mode!r}, which does not allow {method}"
                raise errors.PermissionDeniedError(None, None, message) from None

    def read(self, n: int = -1) -> Any:
        """Up to `n` bytes, or all that is left. Text is read on to the end of a character."""
        data = self._call("read", n)
        text = self._as_read(data, is_last=len(data) != n)
        return text + self.read(1) if self._decoder.getstate()[0] else text

    def readline(self) -> Any:
        """The next line, with its ending."""
        return self._as_read(self._call("readline"), is_last=True)

    def readlines(self) -> list[Any]:
        """The lines that are left."""
        return list(self)

    def write(self, file_content: str | bytes) -> None:
        """Write text or bytes, whatever the mode."""
        self._call("write", file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int, whence: int = 0) -> None:
        """Move to a byte, counted from the start (0), the present place (1) or the end (2)."""
        self._call("seek", offset, whence)

    def tell(self) -> int:
        """The present place, in bytes."""
        return int(self._call("tell"))

    def size(self) -> int:
        """The file's length in bytes."""
        self.flush()
        return stat(self.name).length

    def seekable(self) -> bool:
        """True."""
        return True

    def fileno(self) -> int:
        """The descriptor of a local file."""
        return int(self._file.fileno())

    def flush(self) -> None:
        """Hand what has been written to the file system."""
        if "_file" in vars(self) and not self.closed:
            self._call("flush")

    def close(self) -> None:
        """Flush and close."""
        if "_file" in vars(self):
            self._call("close")
        self.closed = True

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def __iter__(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def exists(path: Any) -> bool:
    """Whether there is a file or a folder at `path`."""
    return filesystem.status_of(path) is not None


def isdir(path: Any) -> bool:
    """Whether `path` is a folder."""
    status = filesystem.status_of(path)
    return status is not None and status.is_directory


def stat(path: Any) -> Status:
    """A path's `length`, `mtime_nsec` and `is_directory`."""
    with using(path) as (files, name):
        return files.status(name)


def join(path: Any, *paths: Any) -> str:
    """The parts, joined by slashes."""
    return posixpath.join(as_text(path), *map(as_text, paths))


def listdir(path: Any) -> list[str]:
    """The names in a folder, sorted."""
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"{as_text(path)} is not a folder")
    with using(path) as (files, name):
        return files.names(name)


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or each of several."""
    if not isinstance(pattern, str | bytes | os.PathLike) and getattr(pattern, "shape", None) != ():
        return [path for one in pattern for path in glob(one)]
    with using(pattern) as (files, name):
        return files.matches(name)


def makedirs(path: Any) -> None:
    """Make a folder and any missing parents. It may exist already."""
    with using(path) as (files, name):
        files.make_folders(name or ".")


def mkdir(path: Any) -> None:
    """Make a folder whose parent exists. It may exist already."""
    stat(posixpath.dirname(as_text(path).rstrip("/")) or ".")
    makedirs(path)


def remove(path: Any) -> None:
    """Delete a file."""
    with using(path) as (files, name):
        files.remove(name)


def rmtree(path: Any) -> None:
    """Delete a folder and all in it."""
    with using(path) as (files, name):
        files.remove_tree(name)


def _require_free(path: Any, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"{as_text(path)} exists; pass overwrite=True to replace it")


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy a file, within a file system or between two. `dst` is replaced only once the copy is whole."""
    _require_free(dst, overwrite)
    with filesystem.open_file(src) as source, filesystem.drafting(as_text(dst)) as draft:
        with filesystem.open_file(draft, "wb") as target:
            shutil.copyfileobj(source, target)
        rename(draft, dst, overwrite=True)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder within one file system."""
    _require_free(dst, overwrite)
    with using(dst) as (other, target), using(src) as (files, source):
        if other is not files:
            raise errors.UnimplementedError(None, None, f"Cannot rename {source} to another file system, as {target}")
        files.replace(source, target)


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder under `top`, with the names of its folders and its files, as `os.walk` gives them."""
    top = as_text(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    is_folder = {name: isdir(join(top, name)) for name in names}
    here = top, [name for name in names if is_folder[name]], [name for name in names if not is_folder[name]]
    if topdown:
        yield here
    for name in here[1]:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield here


def get_registered_schemes() -> list[str]:
    """The schemes that a path may start with. Most need a further package, which fsspec names on first use."""
    import fsspec  # slow to import

    return sorted({"", "ram", *fsspec.available_protocols()})
