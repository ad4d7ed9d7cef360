"""Classify scikit-learn's handwritten digits with a convolutional network.

This is a plain TensorFlow script: python -m tensorbrook run examples/keras_images.py
"""

import argparse

import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tensorflow.keras import layers

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--save", metavar="FILE.keras", help="where to keep the trained model")
args = parser.parse_args()

tf.keras.utils.set_random_seed(0)
digits = load_digits()
images = digits.images[..., None].astype("float32")
x_train, x_test, y_train, y_test = train_test_split(images, digits.target, test_size=0.2, random_state=0)

model = tf.keras.Sequential(
    [
        tf.keras.Input((8, 8, 1)),
        layers.Rescaling(1 / 16),
        layers.Conv2D(32, 3, padding="same", activation="relu"),
        layers.Conv2D(64, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
stop = tf.keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True)
model.fit(x_train, y_train, epochs=args.epochs, validation_split=0.1, callbacks=[stop], verbose=2)

print(f"test accuracy: {model.evaluate(x_test, y_test, verbose=0)[1]:.3f}")
if args.save:
    model.save(args.save)
