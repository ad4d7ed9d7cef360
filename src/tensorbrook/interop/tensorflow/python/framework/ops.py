"""`tensorflow.python.framework.ops`."""

from tensorbrook.core.tensor import EagerTensor as EagerTensor
from tensorbrook.core.tensor import Tensor as Tensor
from tensorbrook.graphs.defaults import disable_eager_execution as disable_eager_execution
from tensorbrook.graphs.defaults import enable_eager_execution as enable_eager_execution
from tensorbrook.graphs.defaults import get_default_graph as get_default_graph
from tensorbrook.graphs.defaults import reset_default_graph as reset_default_graph
from tensorbrook.graphs.graph import Graph as Graph
from tensorbrook.graphs.operation import Operation as Operation
from tensorbrook.graphs.variables import GraphKeys as GraphKeys
from tensorbrook.lib.creation import convert_to_tensor as convert_to_tensor
