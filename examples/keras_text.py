"""Tell praise from complaint with a recurrent network that reads raw text.

The reviews are made up here from a small grammar. "not" turns an adjective round and only the clause after "but"
counts, so word counts alone cannot tell the two kinds apart.

This is a plain TensorFlow script: python -m tensorbrook run examples/keras_text.py
"""

import argparse
import random

import tensorflow as tf
from tensorflow.keras import layers

SUBJECTS = ["the plot", "the acting", "the music", "the ending", "the dialogue", "the first half"]
ADJECTIVES = [["dull", "awful", "clumsy", "tiresome", "weak"], ["great", "moving", "clever", "superb", "fun"]]


def clause(liked):
    negated = random.random() < 0.4
    adverb = "not " if negated else random.choice(["", "really ", "rather "])
    return f"{random.choice(SUBJECTS)} was {adverb}{random.choice(ADJECTIVES[liked != negated])}"


def reviews(count):
    labels = [random.randrange(2) for _ in range(count)]
    texts = [random.choice(["", f"{clause(not liked)}, but "]) + f"{clause(liked)}." for liked in labels]
    return tf.data.Dataset.from_tensor_slices((texts, labels))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--epochs", type=int, default=5)
args = parser.parse_args()

tf.keras.utils.set_random_seed(0)
train, test = reviews(3200).shuffle(3200).batch(32), reviews(320).batch(32)

vectorize = layers.TextVectorization(output_sequence_length=16)
vectorize.adapt(train.map(lambda text, label: text))
model = tf.keras.Sequential(
    [
        tf.keras.Input((), dtype="string"),
        vectorize,
        layers.Embedding(vectorize.vocabulary_size(), 16, mask_zero=True),
        layers.LSTM(32),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(tf.keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=args.epochs, shuffle=False, verbose=2)

print(f"test accuracy: {model.evaluate(test, verbose=0)[1]:.3f}")
samples = ["The music was dull, but the plot was not weak.", "The acting was superb, but the ending was awful."]
for text, (praise,) in zip(samples, model.predict(tf.constant(samples), verbose=0), strict=True):
    print(f"{praise:.2f}  {text}")
