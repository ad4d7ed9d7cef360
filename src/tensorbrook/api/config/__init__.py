"""`tf.config`."""

from tensorbrook.api.config import threading as threading
from tensorbrook.function.function import functions_run_eagerly as functions_run_eagerly
from tensorbrook.function.function import run_functions_eagerly as run_functions_eagerly
from tensorbrook.lib.devices import LogicalDevice as LogicalDevice
from tensorbrook.lib.devices import PhysicalDevice as PhysicalDevice
from tensorbrook.lib.devices import list_logical_devices as list_logical_devices
from tensorbrook.lib.devices import list_physical_devices as list_physical_devices
