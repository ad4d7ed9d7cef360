"""What a SavedModel holds besides variables and functions: files, and resources that are made again on loading."""

from __future__ import annotations

import os
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.context import init_scope
from tensorbrook.core.convert import convert
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.core.trackable import AutoTrackable, Trackable


class Asset(Trackable):
    """A file that is copied into a SavedModel. Functions that use `asset_path` get the copy's path once loaded."""

    def __init__(self, path: Any) -> None:
        with init_scope():
            name = convert(os.fsencode(path) if isinstance(path, str | os.PathLike) else path, dtypes.string)
        self._path = wrap(value_of(name))
        vars(self._path)["asset"] = self  # so that no graph takes the path for a constant

    @property
    def asset_path(self) -> Tensor:
        """The file's path, as a string tensor."""
        return self._path


class TrackableResource(AutoTrackable):
    """A resource, such as a table. A SavedModel holds traces of the three methods that a subclass overrides."""

    _resource_handle: Any = None

    def __init__(self, device: str = "") -> None:
        self._resource_device = device

    def _create_resource(self) -> Tensor:
        """Make the resource, and return its handle."""
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource")

    def _initialize(self) -> Any:
        """Fill the resource."""

    def _destroy_resource(self) -> Any:
        """Free the resource."""

    @property
    def resource_handle(self) -> Any:
        """The tensor through which ops reach the resource."""
        if self._resource_handle is None:
            with init_scope():
                self._resource_handle = self._create_resource()
        return self._resource_handle
