"""Ragged tensors. Importing any part loads the modules that overload ordinary functions and operators for them."""

from tensorbrook.lib.ragged.tensor import RaggedTensor as RaggedTensor
