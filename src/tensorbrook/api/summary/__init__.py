"""`tf.summary`."""

from typing import TYPE_CHECKING

from tensorbrook.api.summary import experimental as experimental
from tensorbrook.lib.summary.plugins import audio as audio
from tensorbrook.lib.summary.plugins import histogram as histogram
from tensorbrook.lib.summary.plugins import image as image
from tensorbrook.lib.summary.plugins import scalar as scalar
from tensorbrook.lib.summary.plugins import text as text
from tensorbrook.lib.summary.writers import SummaryWriter as SummaryWriter
from tensorbrook.lib.summary.writers import create_file_writer as create_file_writer
from tensorbrook.lib.summary.writers import create_noop_writer as create_noop_writer
from tensorbrook.lib.summary.writers import flush as flush
from tensorbrook.lib.summary.writers import record_if as record_if
from tensorbrook.lib.summary.writers import should_record_summaries as should_record_summaries
from tensorbrook.lib.summary.writers import write as write

if TYPE_CHECKING:
    from tensorbrook.graphs.summary_traces import graph as graph
    from tensorbrook.graphs.summary_traces import trace_export as trace_export
    from tensorbrook.graphs.summary_traces import trace_off as trace_off
    from tensorbrook.graphs.summary_traces import trace_on as trace_on
