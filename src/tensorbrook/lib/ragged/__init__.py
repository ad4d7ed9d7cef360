"""Ragged tensors. Importing any part loads the modules that overload ordinary functions and operators for them."""

from tensorbrook.lib.ragged import elementwise as elementwise
from tensorbrook.lib.ragged import gathering as gathering
from tensorbrook.lib.ragged import joining as joining
from tensorbrook.lib.ragged import printing as printing
from tensorbrook.lib.ragged import products as products
from tensorbrook.lib.ragged import reductions as reductions
from tensorbrook.lib.ragged import shape as shape
from tensorbrook.lib.ragged import subscripts as subscripts
from tensorbrook.lib.ragged.tensor import RaggedTensor as RaggedTensor
