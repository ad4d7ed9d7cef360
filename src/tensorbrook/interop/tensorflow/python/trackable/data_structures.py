"""`tensorflow.python.trackable.data_structures`.

TensorFlow swaps the lists and dicts that are assigned to a module for these. Here they are left as they are, and
checkpoints look into any list or dict, so the classes need nothing of their own.
"""

from typing import Any


class ListWrapper(list[Any]):
    """A list whose trackable items are saved with its owner."""


class _DictWrapper(dict[Any, Any]):
    """A dict whose trackable values are saved with its owner."""
