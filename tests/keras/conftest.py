"""Keeps the user's Keras settings out of the tests."""

import os
import tempfile

_home = tempfile.TemporaryDirectory(prefix="tensorbrook-keras-")
os.environ.update(KERAS_HOME=_home.name, KERAS_BACKEND="tensorflow")
