"""`tf.distribute`."""

from tensorbrook.distribute.strategies import MirroredStrategy as MirroredStrategy
from tensorbrook.distribute.strategies import MultiWorkerMirroredStrategy as MultiWorkerMirroredStrategy
from tensorbrook.distribute.strategies import OneDeviceStrategy as OneDeviceStrategy
from tensorbrook.distribute.strategies import TPUStrategy as TPUStrategy
from tensorbrook.distribute.strategy import ReplicaContext as ReplicaContext
from tensorbrook.distribute.strategy import Strategy as Strategy
from tensorbrook.distribute.strategy import StrategyExtended as StrategyExtended
from tensorbrook.distribute.strategy import get_replica_context as get_replica_context
from tensorbrook.distribute.strategy import get_strategy as get_strategy
from tensorbrook.distribute.strategy import has_strategy as has_strategy
from tensorbrook.distribute.strategy import in_cross_replica_context as in_cross_replica_context
from tensorbrook.distribute.values import DistributedDataset as DistributedDataset
from tensorbrook.distribute.values import DistributedIterator as DistributedIterator
from tensorbrook.distribute.values import DistributedValues as DistributedValues
from tensorbrook.distribute.values import InputContext as InputContext
from tensorbrook.distribute.values import ReduceOp as ReduceOp
