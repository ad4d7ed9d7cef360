"""The devices that ops run on: one CPU."""

from __future__ import annotations

import contextlib
import re
from typing import Any, NamedTuple

_PART = re.compile(r"|job:\w+|(replica|task):\d+|(device:\w+|cpu|gpu|tpu)(:(\d+|\*))?", re.IGNORECASE)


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


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """A context whose ops run on a device or, if there is no such device, on the CPU, as with TensorFlow's defaults."""
    name = device_name.name if isinstance(device_name, LogicalDevice) else device_name
    name = name.to_string() if hasattr(name, "to_string") else name  # a DeviceSpec
    if name is not None and not (isinstance(name, str) and all(map(_PART.fullmatch, name.split("/")))):
        raise ValueError(f"A device's name looks like '/device:CPU:0', got {device_name!r}")
    return contextlib.nullcontext()
