"""`tf.queue`."""

from tensorbrook.lib.queues import FIFOQueue as FIFOQueue
from tensorbrook.lib.queues import PaddingFIFOQueue as PaddingFIFOQueue
from tensorbrook.lib.queues import PriorityQueue as PriorityQueue
from tensorbrook.lib.queues import QueueBase as QueueBase
from tensorbrook.lib.queues import RandomShuffleQueue as RandomShuffleQueue
