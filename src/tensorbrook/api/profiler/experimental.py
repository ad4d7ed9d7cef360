"""`tf.profiler.experimental`."""

from tensorbrook.lib.profiler.session import Profile as Profile
from tensorbrook.lib.profiler.session import ProfilerOptions as ProfilerOptions
from tensorbrook.lib.profiler.session import Trace as Trace
from tensorbrook.lib.profiler.session import print_summary as print_summary
from tensorbrook.lib.profiler.session import start as start
from tensorbrook.lib.profiler.session import stop as stop
