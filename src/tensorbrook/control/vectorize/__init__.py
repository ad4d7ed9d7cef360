"""The vectoriser: it runs a graph on a batch of inputs at once, by each op's batching rule or else by a loop."""

from tensorbrook.control.vectorize import nested as nested
from tensorbrook.control.vectorize.rewrite import over_lanes as over_lanes
