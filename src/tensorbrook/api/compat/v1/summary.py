"""`tf.compat.v1.summary`."""

from tensorbrook.graphs.legacy_io import FileWriter as FileWriter
from tensorbrook.graphs.legacy_io import histogram as histogram
from tensorbrook.graphs.legacy_io import merge as merge
from tensorbrook.graphs.legacy_io import merge_all as merge_all
from tensorbrook.graphs.legacy_io import scalar as scalar
from tensorbrook.lib.io.messages import Event as Event
from tensorbrook.lib.io.messages import Summary as Summary
