"""`tf.experimental.dtensor`, which Keras imports whether or not it is used."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"tf.experimental.dtensor has no attribute '{name}': tensorbrook does not support DTensor")
