"""`tf.graph_util`."""

from tensorbrook.graphs.importing import import_graph_def as import_graph_def
