"""The strategies that programs choose from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook.distribute.strategy import Strategy
from tensorbrook.lib import devices as placement


class OneDeviceStrategy(Strategy):
    """A single replica, on `device`."""

    def __init__(self, device: Any) -> None:
        with placement.device(device):
            super().__init__()


class MirroredStrategy(Strategy):
    """A replica on each of `devices`, of which there can be only one."""

    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        if len(devices or ()) > 1 or cross_device_ops is not None:
            raise NotImplementedError("MirroredStrategy supports a single device, and no `cross_device_ops`")
        with placement.device(devices[0] if devices else None):
            super().__init__()


class _Unsupported(Strategy):
    """Libraries ask whether a strategy is of such a class."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"tensorbrook does not support {type(self).__name__}")


class MultiWorkerMirroredStrategy(_Unsupported):
    """Replicas in several processes. It is not supported."""


class TPUStrategy(_Unsupported):
    """Replicas on TPUs. It is not supported."""
