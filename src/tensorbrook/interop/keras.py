"""`tf.keras` and its second names. Importing this imports Keras, with tensorbrook as its `tensorflow`."""

import importlib

from tensorbrook.interop.alias import install_as_tensorflow

install_as_tensorflow()
try:
    keras = importlib.import_module("keras._tf_keras.keras")
except ModuleNotFoundError as error:
    if error.name not in ("keras", "keras._tf_keras"):
        raise
    message = "tf.keras needs Keras 3, which is not installed. Install it with: pip install 'tensorbrook[keras]'"
    raise ModuleNotFoundError(message, name="keras") from None

initializers, losses, metrics, optimizers = keras.initializers, keras.losses, keras.metrics, keras.optimizers
