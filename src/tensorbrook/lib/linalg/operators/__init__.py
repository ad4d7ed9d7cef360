"""Linear operators: batches of matrices that are kept as their structure, which makes products and solutions cheap.

The base class returns operators of several kinds, so importing any part loads them all.
"""

from tensorbrook.lib.linalg.operators import blocks as blocks
from tensorbrook.lib.linalg.operators import convolutions as convolutions
from tensorbrook.lib.linalg.operators import derived as derived
from tensorbrook.lib.linalg.operators import diagonal as diagonal
from tensorbrook.lib.linalg.operators import elementary as elementary
from tensorbrook.lib.linalg.operators import overloads as overloads
