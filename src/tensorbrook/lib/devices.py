"""The devices that ops run on: one CPU."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tensorbrook.core.errors import InvalidArgumentError

_PART = re.compile(r"|job:\w+|(replica|task):\d+|(device:\w+|cpu|gpu|tpu)(:(\d+|\*))?", re.IGNORECASE)
_CPU = re.compile(r"|job:localhost|(replica|task):0|(device:)?cpu(:[0*])?", re.IGNORECASE)


class PhysicalDevice(NamedTuple):
    """A piece of hardware."""

    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    """A place where ops run."""

    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that can run ops, or that of one type, such as "CPU" or "GPU"."""
    return [PhysicalDevice("/physical_device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices that `tf.device` can name, or those of one type."""
    return [LogicalDevice("/device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


class _Placement:
    is_soft = True
    hidden: frozenset[PhysicalDevice] = frozenset()


def _check_physical(device: Any) -> None:
    if device not in list_physical_devices():
        raise ValueError(f"Unrecognized device: {device!r}. Take one from tf.config.list_physical_devices().")


def set_visible_devices(devices: PhysicalDevice | Iterable[PhysicalDevice], device_type: str | None = None) -> None:
    """Hide the other devices, or the others of one type. Ops run on the CPU even if it is hidden."""
    visible = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    for device in visible:
        _check_physical(device)
    _Placement.hidden = _Placement.hidden.union(list_physical_devices(device_type)).difference(visible)


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that `set_visible_devices` has not hidden."""
    return [device for device in list_physical_devices(device_type) if device not in _Placement.hidden]


def get_device_details(device: PhysicalDevice) -> dict[str, Any]:
    """A GPU's model and compute capability. There is nothing to tell of a CPU."""
    _check_physical(device)
    return {}


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Make a GPU take memory as it needs it. That is refused for a CPU, which always does."""
    _check_physical(device)
    raise ValueError("Cannot set memory growth on non-GPU devices")


def set_soft_device_placement(enabled: bool) -> None:
    """Say whether `tf.device` falls back to the CPU for a device that does not exist, or raises an error."""
    _Placement.is_soft = bool(enabled)


def get_soft_device_placement() -> bool:
    """What `set_soft_device_placement` last set."""
    return _Placement.is_soft


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """A context whose ops run on a device or, if there is no such device, on the CPU, as with TensorFlow's defaults."""
    name = device_name.name if isinstance(device_name, LogicalDevice) else device_name
    name = name.to_string() if hasattr(name, "to_string") else name  # a DeviceSpec
    if name is not None and not (isinstance(name, str) and all(map(_PART.fullmatch, name.split("/")))):
        raise ValueError(f"A device's name looks like '/device:CPU:0', got {device_name!r}")
    if name and not _Placement.is_soft and not all(map(_CPU.fullmatch, name.split("/"))):
        raise InvalidArgumentError(None, None, f"There is no device {name!r}, and soft device placement is off")
    return contextlib.nullcontext()
