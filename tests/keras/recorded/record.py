"""Run on TensorFlow, this writes the files beside it."""

from pathlib import Path

import numpy as np
import tensorflow as tf

keras = tf.keras
WORDS = np.array([[1, 2, 3], [4, 0, 2]])


@keras.utils.register_keras_serializable("recorded")
class Tagger(keras.Model):
    """Has layers in an attribute, a list, a dict and a nested model."""

    def __init__(self, **options):
        super().__init__(**options)
        self.embedding = keras.layers.Embedding(5, 2)
        self.stack = [keras.layers.BatchNormalization(), keras.layers.Flatten()]
        self.heads = {"only": keras.Sequential([keras.layers.Dense(2)])}

    def call(self, words):
        return self.heads["only"](self.stack[1](self.stack[0](self.embedding(words))))


if __name__ == "__main__":
    here, model = Path(__file__).parent, Tagger()
    keras.utils.set_random_seed(0)
    model.compile(keras.optimizers.Adam(0.1), "mse")
    model.fit(WORDS, np.eye(2), epochs=2, verbose=0)
    model.save(here / "tagger.keras")
    model.save_weights(here / "tagger.weights.h5")
    before = model(WORDS)
    model.train_on_batch(WORDS, np.eye(2))
    np.save(here / "outputs.npy", [before, model(WORDS)])
