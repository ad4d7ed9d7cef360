"""`tf.config`."""

from tensorbrook.lib.devices import LogicalDevice as LogicalDevice
from tensorbrook.lib.devices import PhysicalDevice as PhysicalDevice
from tensorbrook.lib.devices import list_logical_devices as list_logical_devices
from tensorbrook.lib.devices import list_physical_devices as list_physical_devices
