"""Paths, local or remote, with TensorFlow's errors. A path with a scheme other than `file://` goes to fsspec."""

from __future__ import annotations

import contextlib
import errno
import functools
import glob
import os
import posixpath
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from tensorbrook.core import errors

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_DRAFT = ".draft-"
_ERRORS: dict[int | type[OSError], Any] = {
    FileNotFoundError: errors.NotFoundError,
    PermissionError: errors.PermissionDeniedError,
    FileExistsError: errors.AlreadyExistsError,
    **dict.fromkeys([IsADirectoryError, NotADirectoryError, errno.ENOTEMPTY], errors.FailedPreconditionError),
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE], errors.ResourceExhaustedError),
    errno.EROFS: errors.PermissionDeniedError,
    errno.ENAMETOOLONG: errors.InvalidArgumentError,
}


class Status(NamedTuple):
    """What `tf.io.gfile.stat` gives."""

    length: int
    mtime_nsec: int
    is_directory: bool


class Local:
    """The operating system's files. Using them needs no fsspec, which is slow to import."""

    def open(self, path: str, mode: str) -> IO[bytes]:
        return open(path, mode)

    def status(self, path: str) -> Status:
        found = os.stat(path)
        return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(folder))

    def matches(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, include_hidden=True))

    def make_folders(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        os.remove(path)

    def remove_tree(self, path: str) -> None:
        (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)

    def replace(self, source: str, target: str) -> None:
        os.replace(source, target)

    def duplicate(self, source: str, target: str) -> None:
        """A second name for a file that will not change."""
        try:
            os.link(source, target)
        except OSError:  # not every file system has links
            shutil.copyfile(source, target)
            self.sync(target)

    def link(self, target: str, path: str) -> None:
        """Make a symbolic link."""
        os.symlink(target, path)

    def link_target(self, path: str) -> str:
        """What a symbolic link says, or nothing for any other path."""
        return os.readlink(path) if os.path.islink(path) else ""

    def sync(self, path: str) -> None:
        """Wait until a file's contents, or a folder's names, are on the disk."""
        descriptor = os.open(path or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Remote(Local):
    """One of fsspec's file systems."""

    def __init__(self, scheme: str) -> None:
        import fsspec  # slow to import

        try:
            self._files, self._scheme = fsspec.filesystem("memory" if scheme == "ram" else scheme), scheme
        except (ValueError, ImportError) as error:
            raise errors.UnimplementedError(None, None, f"File system scheme {scheme!r}: {error}") from None

    def open(self, path: str, mode: str) -> IO[bytes]:
        return self._files.open(path, mode)  # type: ignore[no-any-return]

    def status(self, path: str) -> Status:
        found = self._files.info(path)
        changed = 0.0 if found["type"] == "directory" else self._files.modified(path).timestamp()
        return Status(found["size"], int(changed * 1e9), found["type"] == "directory")

    def names(self, folder: str) -> list[str]:
        return sorted(posixpath.basename(path.rstrip("/")) for path in self._files.ls(folder, detail=False))

    def matches(self, pattern: str) -> list[str]:
        return sorted(f"{self._scheme}://{path.lstrip('/')}" for path in self._files.glob(pattern))

    def make_folders(self, path: str) -> None:
        self._files.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        self._files.rm_file(path)

    def remove_tree(self, path: str) -> None:
        """`rm` would take brackets in a name for a pattern."""
        self._files.info(path)
        for name, found in sorted(self._files.find(path, withdirs=True, detail=True).items(), reverse=True):
            if found["type"] != "directory":
                self._files.rm_file(name)
            elif self._files.exists(name):  # in most stores a folder goes with its last file
                self._files.rmdir(name)

    def replace(self, source: str, target: str) -> None:
        if self._files.isdir(source):
            self._files.mv(source, target, recursive=True)
        else:  # `mv` would take brackets in a name for a pattern
            self._files.cp_file(source, target)
            self._files.rm_file(source)

    def duplicate(self, source: str, target: str) -> None:
        self._files.cp_file(source, target)

    def link(self, target: str, path: str) -> None:
        raise OSError(errno.ENOTSUP, "A store has no links")

    def sync(self, path: str) -> None:
        """A store has a file safe once it is closed."""


_LOCAL, _remote = Local(), functools.cache(Remote)


def as_text(path: Any) -> str:
    """A `str`, `bytes`, `pathlib` path or eager string tensor, as a `str`."""
    return os.fsdecode(path.numpy() if hasattr(path, "numpy") else path)


@contextlib.contextmanager
def errors_about(path: Any) -> Iterator[None]:
    """Turn the operating system's errors into TensorFlow's, which name the file."""
    try:
        yield
    except OSError as error:
        kind = _ERRORS.get(type(error)) or _ERRORS.get(error.errno or 0, errors.UnknownError)
        raise kind(None, None, f"{as_text(path)}; {error.strerror or type(error).__name__}") from None


@contextlib.contextmanager
def using(path: Any) -> Iterator[tuple[Local, str]]:
    """The file system of a path and its name there, under `errors_about`."""
    name = as_text(path).removeprefix("file://")
    if "\0" in name:
        raise errors.InvalidArgumentError(None, None, f"A file name cannot hold a NUL, got {name[:80]!r}")
    scheme = _SCHEME.match(name)
    with errors_about(name):
        yield (_remote(scheme[1]), re.sub("^ram:", "memory:", name)) if scheme else (_LOCAL, name)


def open_file(path: Any, mode: str = "rb") -> IO[bytes]:
    """A binary file."""
    with using(path) as (files, name):
        return files.open(name, mode)


def read_bytes(path: Any) -> bytes:
    """All of a file."""
    with using(path) as (files, name), files.open(name, "rb") as file:
        return file.read()


def status_of(path: Any) -> Status | None:
    """What is at a path, or None if there is nothing."""
    with using(path) as (files, name), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return files.status(name)
    return None


@contextlib.contextmanager
def drafting(path: str) -> Iterator[str]:
    """A name beside `path` to write to. What is left there afterwards is removed, as are a killed process's drafts."""
    with using(path) as (files, name):
        folder, own = posixpath.split(name)
        files.make_folders(folder or ".")
        for stale in (other for other in files.names(folder or ".") if other.startswith(own + _DRAFT)):
            files.remove_tree(posixpath.join(folder, stale))
        draft = name + _DRAFT + secrets.token_hex(4)
        try:
            yield draft
        finally:
            with contextlib.suppress(FileNotFoundError):
                files.remove_tree(draft)


def commit(draft: str, path: str) -> None:
    """Put a finished file in place, so that a crash or a power cut leaves either all of it or what was there."""
    with using(path) as (files, name):
        files.sync(draft)
        files.replace(draft, name)
        files.sync(posixpath.dirname(name))


def write_atomically(path: str, contents: bytes) -> None:
    """Replace a file's bytes, all or nothing."""
    with drafting(path) as draft:
        with open_file(draft, "wb") as file:
            file.write(contents)
        commit(draft, path)
