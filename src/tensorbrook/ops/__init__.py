"""Op definitions, a file a family. Importing a family registers its ops, so every one is imported here."""

from tensorbrook.ops import activations as activations
from tensorbrook.ops import arithmetic as arithmetic
from tensorbrook.ops import casts as casts
from tensorbrook.ops import classification as classification
from tensorbrook.ops import comparison as comparison
from tensorbrook.ops import convolution as convolution
from tensorbrook.ops import exponentials as exponentials
from tensorbrook.ops import logic as logic
from tensorbrook.ops import matmul as matmul
from tensorbrook.ops import pooling as pooling
from tensorbrook.ops import powers as powers
from tensorbrook.ops import ranking as ranking
from tensorbrook.ops import reductions as reductions
from tensorbrook.ops import resources as resources
from tensorbrook.ops import rounding as rounding
from tensorbrook.ops import scans as scans
from tensorbrook.ops import sources as sources
from tensorbrook.ops import special as special
from tensorbrook.ops import trigonometry as trigonometry
